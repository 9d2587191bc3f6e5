"use strict";
const filters = document.getElementById("filters");
if (filters) {
  const search = document.getElementById("search");
  const expand = document.getElementById("expand");
  const gates = [...document.querySelectorAll(".gate")];
  const texts = new Map(gates.map((gate) => [gate, gate.textContent.replace(gate.querySelector("a").text, "").toLowerCase()]));
  const unfolded = new Set(document.querySelectorAll(".tests [open]"));
  const visible = () => gates.filter((gate) => !gate.hidden);
  const allOpen = () => visible().every((gate) => gate.open);
  const relabel = () => (expand.textContent = allOpen() ? "Close all" : "Open all");

  const apply = () => {
    const outcome = filters.querySelector(":checked").value;
    const words = search.value.toLowerCase().split(/\s+/);
    const matches = (text) => words.every((word) => text.includes(word));
    const found = new Set(gates.filter((gate) => matches(texts.get(gate))));
    for (const list of document.querySelectorAll(".tests")) {
      for (const test of list.querySelectorAll("li")) test.hidden = !matches(test.textContent.toLowerCase());
      list.hidden = Boolean(outcome) || !list.querySelector("li:not([hidden])");
      const fold = list.firstElementChild;
      fold.open = Boolean(search.value.trim()) || unfolded.has(fold);
    }
    const fits = (gate, wanted) =>
      found.has(gate) && (!wanted || gate.parentNode.dataset.outcome === wanted);
    for (const gate of gates) gate.hidden = !fits(gate, outcome);
    for (const chip of filters.querySelectorAll("[type=radio]")) {
      chip.nextElementSibling.textContent = gates.filter((gate) => fits(gate, chip.value)).length;
    }
    for (const section of document.querySelectorAll("section")) {
      section.hidden = !section.querySelector(".gate:not([hidden])");
    }
    const shown = visible().length;
    document.getElementById("shown").textContent =
      shown === gates.length ? "" : shown ? `Showing ${shown} of ${gates.length}` : "No gate matches.";
    relabel();
  };

  // A link shows its gate, whatever the filters were.
  const follow = () => {
    const gate = document.getElementById(location.hash.slice(1))?.closest(".gate");
    // After a reload, the browser would go back to a position on the page as it was filtered.
    history.scrollRestoration = gate ? "manual" : "auto";
    if (!gate) return;
    if (gate.hidden) {
      search.value = "";
      filters.querySelector("[type=radio]").checked = true;
      apply();
    }
    gate.open = true;
    gate.scrollIntoView();
  };

  filters.addEventListener("input", apply);
  expand.addEventListener("click", () => {
    const open = !allOpen();
    for (const gate of visible()) gate.open = open;
    relabel();
  });
  // Toggle events do not bubble, so they are caught on their way down.
  document.addEventListener("toggle", relabel, true);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      search.focus();
    }
  });
  filters.hidden = false;
  apply();
  follow();
  window.addEventListener("hashchange", follow);
}
