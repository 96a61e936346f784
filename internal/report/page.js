// @ts-check
// The page is whole without this script, which adds hover, toggles, sorting and the choice of theme.
"use strict";

/**
 * Places on a chart that have values: x and y in the SVG's coordinates, a text for each axis, and perhaps a note.
 * @typedef {{tags: string[] | null, name: string, axes?: string[], places: [number, number, ...string[]][]}} HoverSet
 */

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

const tip = all("#tip")[0];

/** @type {(figure: HTMLElement) => (tags: string[] | null) => boolean} */
const hiddenIn = figure => {
  const off = [...all('[data-run][aria-pressed="false"]'), ...all('[aria-pressed="false"]', figure)].map(button => button.dataset.tag);
  return tags => (tags ?? []).some(tag => off.includes(tag));
};

/**
 * A run is toggled in every chart, and a kind of mark only in its own.
 * @type {(button: HTMLElement) => void}
 */
const toggle = button => {
  const pressed = String(button.getAttribute("aria-pressed") === "false");
  const alike = "run" in button.dataset ? all("[data-run]").filter(other => other.dataset.tag === button.dataset.tag) : [button];
  for (const each of alike) each.setAttribute("aria-pressed", pressed);
  for (const figure of all("figure")) {
    const hidden = hiddenIn(figure);
    for (const group of all("g[data-tags]", figure)) group.classList.toggle("off", hidden(JSON.parse(group.dataset.tags ?? "[]")));
  }
};

/** @type {(figure: HTMLElement, sets: HoverSet[], event: PointerEvent) => void} */
const showNearest = (figure, sets, event) => {
  const toScreen = /** @type {SVGSVGElement} */ (figure.querySelector(".plot svg")).getScreenCTM() ?? undefined;
  const hidden = hiddenIn(figure);
  /** @type {{distance: number, at?: DOMPoint, lines: string[]}} */
  let nearest = {distance: 40, lines: []};
  for (const set of sets.filter(each => !hidden(each.tags))) {
    for (const [x, y, ...texts] of set.places) {
      const at = new DOMPoint(x, y).matrixTransform(toScreen);
      const distance = Math.hypot(at.x - event.clientX, at.y - event.clientY);
      if (distance <= nearest.distance) {
        nearest = {distance, at, lines: [set.name, ...texts.map((text, i) => set.axes?.[i] ? `${set.axes[i]}: ${text}` : text)]};
      }
    }
  }
  tip.hidden = !nearest.at;
  if (!nearest.at) return;
  const {x, y} = nearest.at;
  tip.textContent = nearest.lines.join("\n");
  // Its width is measured where nothing squeezes it.
  tip.style.left = "0";
  tip.style.left = `${Math.max(4, Math.min(x + 12, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${y > tip.offsetHeight + 16 ? y - tip.offsetHeight - 10 : y + 14}px`;
};

/**
 * Cells without a figure come last, whichever way the column is sorted.
 * @type {(heading: HTMLTableCellElement) => void}
 */
const sortBy = heading => {
  const table = /** @type {HTMLTableElement} */ (heading.closest("table"));
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of all("th", table)) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  /** @type {(row: HTMLTableRowElement) => string} */
  const text = row => row.cells[heading.cellIndex].textContent ?? "";
  /** @type {(row: HTMLTableRowElement) => number} */
  const number = row => parseFloat(text(row).replace(/^\D+|,/g, ""));
  const body = table.tBodies[0];
  body.append(...Array.from(body.rows).sort((a, b) => Number(text(a) === "-") - Number(text(b) === "-") ||
    direction * (heading.classList.contains("number") ? number(a) - number(b) : text(a).localeCompare(text(b), "en", {numeric: true}))));
};

/** @type {(rate: number) => void} */
const countGPUs = rate => {
  const heading = /** @type {HTMLTableCellElement} */ (all("#gpus")[0]);
  if (!(rate > 0)) return;
  all("small", heading)[0].textContent = `for ${rate} requests/s`;
  heading.ariaSort = null;
  for (const row of all("tr[data-throughput]").filter(each => each.dataset.cards !== "0")) {
    const cell = row.children[heading.cellIndex];
    const gpus = Math.max(1, Math.ceil(rate / Number(row.dataset.throughput) - 1e-9)) * Number(row.dataset.cards);
    cell.textContent = (cell.textContent ?? "").replace(/\d.*/, String(gpus));
  }
};

for (const button of all("button[data-tag]")) button.addEventListener("click", () => toggle(button));

for (const figure of all("figure")) {
  /** @type {HoverSet[] | undefined} */
  let sets;
  /** @type {(event: PointerEvent) => void} */
  const show = event => showNearest(figure, sets ??= JSON.parse(figure.dataset.hover ?? "null") ?? [], event);
  const plot = all(".plot", figure)[0];
  plot.addEventListener("pointermove", show);
  plot.addEventListener("pointerdown", show);
  // A finger leaves as soon as it has tapped.
  plot.addEventListener("pointerleave", event => { tip.hidden ||= event.pointerType === "mouse"; });
}
addEventListener("scroll", () => { tip.hidden = true; }, true);

for (const heading of all(".sortable th")) heading.addEventListener("click", () => sortBy(/** @type {HTMLTableCellElement} */ (heading)));

for (const input of /** @type {HTMLInputElement[]} */ (all("#wanted"))) {
  all(".wanted")[0].hidden = false;
  input.addEventListener("input", () => countGPUs(input.valueAsNumber));
}

const theme = all("#theme")[0];
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

addEventListener("beforeprint", () => { for (const details of all("details")) details.setAttribute("open", ""); });
