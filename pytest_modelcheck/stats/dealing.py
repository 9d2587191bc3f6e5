"""Seeded ways to deal rows into folds that give the same answer on every library version."""

import numpy as np

from pytest_modelcheck.stats.arrays import Array


def scramble(values: Array) -> Array:
    """A well-mixed 64-bit hash of each integer: the SplitMix64 finaliser."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def _seeded_hashes(seed: int, *coordinates: Array) -> Array:
    key = scramble(np.array([seed]))
    for coordinate in coordinates:
        key = scramble(key ^ coordinate.astype(np.uint64))
    return key


def _places(strata: Array, order: Array) -> Array:
    """Each unit's place among those of its stratum, given an order that sorts by stratum."""
    sizes = np.bincount(strata)
    places = np.empty(len(strata), np.intp)
    places[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def deal(strata: Array, folds: int, seed: int) -> Array:
    """A fold for each unit. Each stratum's units go out in shuffled blocks, one to a fold.

    A unit's fold depends only on the units before it. Strata are numbered as they first appear.
    """
    block, slot = np.divmod(_places(strata, np.argsort(strata, kind="stable")), folds)
    blocks = -(-np.bincount(strata) // folds)
    first = np.cumsum(blocks) - blocks
    owner = np.repeat(np.arange(len(blocks)), blocks)
    number = np.arange(len(owner)) - first[owner]
    keys = _seeded_hashes(seed, owner[:, None], number[:, None], np.arange(folds))
    shuffles: Array = np.argsort(keys, axis=1, kind="stable")
    # The first units go to different folds, so that none stays empty however small the strata.
    taken = np.zeros(folds, bool)
    for unit in range(min(folds, len(strata))):
        rest = shuffles[first[strata[unit]], slot[unit] :]
        free = int(np.argmin(taken[rest]))
        rest[[0, free]] = rest[[free, 0]]
        taken[rest[0]] = True
    dealt: Array = shuffles[first[strata] + block, slot]
    return dealt


def interleave(strata: Array, seed: int) -> Array:
    """A shuffle of the units in which every leading part holds each stratum's fair share."""
    keys = _seeded_hashes(seed, np.arange(len(strata)))
    places = _places(strata, np.lexsort((keys, strata)))
    return np.lexsort((keys, (places + 0.5) / np.bincount(strata)[strata]))


def spread_labels(dealt: Array, labels: Array, folds: int) -> Array:
    """Moves the fewest units to give each fold each label. `labels` says which a unit has."""
    dealt, sizes = dealt.copy(), labels.sum(axis=0)
    held = np.array([labels[dealt == fold].sum(axis=0) for fold in range(folds)])
    for label, fold in np.argwhere((held == 0).T & (sizes >= folds)[:, None]):
        owners = np.flatnonzero(labels[:, label]) if not held[fold, label] else ()
        # Not one that is its own fold's last of any label.
        spare = (u for u in owners if (held[dealt[u]] > 1)[labels[u] & (sizes >= folds)].all())
        if (unit := next(spare, None)) is not None:
            held[dealt[unit]] -= labels[unit]
            held[fold] += labels[unit]
            dealt[unit] = fold
    return dealt


def deal_by_id(hashes: Array, strata: Array, folds: int, seed: int) -> Array:
    """A fold for each unit, from its own hash. The fewest are moved to give each fold each stratum.

    So a unit keeps its fold whatever the order, and nearly always whichever others there are.
    """
    keys = _seeded_hashes(seed, hashes)
    dealt = (keys % np.uint64(folds)).astype(np.intp)
    sizes: Array = np.bincount(
        strata.astype(np.intp) * folds + dealt, minlength=(strata.max() + 1) * folds
    )
    sizes = sizes.reshape(-1, folds)
    order = np.lexsort((keys, strata)) if not sizes.all() else dealt
    ends = np.cumsum(sizes.sum(axis=1))
    for stratum in np.flatnonzero((sizes.min(axis=1) == 0) & (sizes.max(axis=1) > 1)):
        held = sizes[stratum]
        empty = np.flatnonzero(held == 0).tolist()
        for unit in order[ends[stratum] - held.sum() : ends[stratum]]:
            if not empty:
                break
            if held[dealt[unit]] > 1:
                held[dealt[unit]] -= 1
                dealt[unit] = empty.pop()
    return dealt
