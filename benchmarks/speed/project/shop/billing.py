"""Code that no model uses."""


def late_fee(days):
    return min(days, 30) * 0.5
