"use strict";
const filters = document.getElementById("filters");
if (filters) {
  const search = document.getElementById("search");
  const expand = document.getElementById("expand");
  const gates = [...document.querySelectorAll(".gate")];
  const texts = new Map(gates.map((gate) => [gate, gate.textContent.toLowerCase()]));
  const visible = () => gates.filter((gate) => !gate.hidden);
  const allOpen = () => visible().every((gate) => gate.open);
  const relabel = () => (expand.textContent = allOpen() ? "Close all" : "Open all");

  const apply = () => {
    const outcome = filters.querySelector(":checked").value;
    const words = search.value.toLowerCase().split(/\s+/);
    for (const gate of gates) {
      const wanted = !outcome || gate.parentNode.dataset.outcome === outcome;
      gate.hidden = !(wanted && words.every((word) => texts.get(gate).includes(word)));
    }
    for (const section of document.querySelectorAll("section")) {
      section.hidden = !section.querySelector(".gate:not([hidden])");
    }
    const shown = visible().length;
    document.getElementById("shown").textContent =
      shown === gates.length ? "" : `Showing ${shown} of ${gates.length}`;
    relabel();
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
}
