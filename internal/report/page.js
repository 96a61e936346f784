// @ts-check
// The page is whole without this script, which adds the reading of charts by pointer and keyboard, toggles, sorting and the choice of theme.
"use strict";

/**
 * Places on a chart that have values: x and y in the SVG's coordinates, a text for each axis, and perhaps a note.
 * A set with a front shows nothing: its places compete for the Pareto front that has that tag.
 * @typedef {[number, number, ...string[]]} Place
 * @typedef {{tags: string[] | null, name: string, axes?: string[], places: Place[], front?: string}} HoverSet
 */

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

const tip = all("#tip")[0], cursor = all("#cursor")[0];

/** @type {Map<HTMLElement, HoverSet[]>} */
const parsedSets = new Map();

/** @type {(figure: HTMLElement) => HoverSet[]} */
const setsOf = figure => {
  if (!parsedSets.has(figure)) parsedSets.set(figure, JSON.parse(figure.dataset.hover ?? "null") ?? []);
  return parsedSets.get(figure) ?? [];
};

/** @type {(figure: HTMLElement) => SVGSVGElement} */
const svgOf = figure => /** @type {SVGSVGElement} */ (figure.querySelector(".plot svg"));

/** @type {(figure: HTMLElement) => (tags: string[] | null) => boolean} */
const hiddenIn = figure => {
  const off = [...all('[data-run][aria-pressed="false"]'), ...all('[aria-pressed="false"]', figure)].map(button => button.dataset.tag);
  return tags => (tags ?? []).some(tag => off.includes(tag));
};

/** @type {(figure: HTMLElement) => HoverSet[]} */
const readableSets = figure => {
  const hidden = hiddenIn(figure);
  return setsOf(figure).filter(set => !set.front && !hidden(set.tags));
};

/**
 * With a run hidden, the front as it was drawn gives way to that of the runs in sight.
 * @type {(figure: HTMLElement) => void}
 */
const renewFront = figure => {
  const hidden = hiddenIn(figure), rivals = setsOf(figure).filter(set => set.front), shown = rivals.filter(set => !hidden(set.tags));
  figure.querySelector(".front")?.remove();
  const tag = rivals[0]?.front;
  if (!tag || shown.length === rivals.length || hidden([tag])) return;
  for (const group of all("g[data-tags]", figure)) if (JSON.parse(group.dataset.tags ?? "[]").includes(tag)) group.classList.add("off");
  /** @type {Place[]} */
  const front = [];
  // The SVG's y grows downwards.
  for (const place of shown.flatMap(set => set.places).sort((a, b) => b[0] - a[0] || b[1] - a[1])) {
    if (!front.length || place[1] > front[front.length - 1][1]) front.push(place);
  }
  if (!front.length) return;
  const line = document.createElementNS("http://www.w3.org/2000/svg", "polyline");
  line.classList.add("front");
  line.setAttribute("points", [front[0], ...front].map(([x, y]) => `${x},${y}`).join(" "));
  svgOf(figure).prepend(line);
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
    renewFront(figure);
  }
};

const hideTip = () => { tip.hidden = cursor.hidden = true; };

/** @type {(figure: HTMLElement) => (place: Place) => DOMPoint} */
const toScreen = figure => {
  const matrix = svgOf(figure).getScreenCTM() ?? undefined;
  return ([x, y]) => new DOMPoint(x, y).matrixTransform(matrix);
};

/** @type {(figure: HTMLElement, event: PointerEvent) => void} */
const showNearest = (figure, event) => {
  const onScreen = toScreen(figure);
  let nearest = 40, show = hideTip;
  for (const set of readableSets(figure)) {
    for (const place of set.places) {
      const at = onScreen(place), distance = Math.hypot(at.x - event.clientX, at.y - event.clientY);
      if (distance <= nearest) [nearest, show] = [distance, () => showTip(figure, set, place)];
    }
  }
  show();
};

/**
 * The left and right keys move along a curve, and on to the next; up and down change the curve.
 * @type {(figure: HTMLElement, plot: HTMLElement) => void}
 */
const readByKeys = (figure, plot) => {
  let curve = 0, point = 0, reading = false;
  /** @type {(key?: string) => void} */
  const show = key => {
    const sets = readableSets(figure);
    if (!sets.length) return;
    const last = () => sets[curve].places.length - 1;
    /** @type {(step: number) => void} */
    const turn = step => { curve = (curve + step + sets.length) % sets.length; };
    turn(Number(key === "ArrowDown") - Number(key === "ArrowUp"));
    point = key === "Home" ? 0 : key === "End" ? last() : Math.min(point, last());
    point += Number(key === "ArrowRight") - Number(key === "ArrowLeft");
    if (point < 0 || point > last()) {
      turn(Math.sign(point));
      point = point < 0 ? last() : 0;
    }
    const place = sets[curve].places[point], box = plot.getBoundingClientRect(), {x} = toScreen(figure)(place);
    if (key && (x < box.left || x > box.right)) plot.scrollLeft += x - box.left - box.width / 2;
    reading = true;
    showTip(figure, sets[curve], place);
  };
  const stop = () => {
    reading = false;
    hideTip();
  };
  Object.assign(plot, {tabIndex: 0, role: "application", ariaRoleDescription: "chart"});
  plot.setAttribute("aria-describedby", "keys");
  plot.addEventListener("focus", () => { if (plot.matches(":focus-visible")) show(); });
  plot.addEventListener("blur", stop);
  plot.addEventListener("keydown", event => {
    if (event.key === "Escape") stop();
    if (!/^(Arrow|Home$|End$)/.test(event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    show(event.key);
  });
  addEventListener("scroll", () => { if (reading) show(); }, true);
};

/** @type {(figure: HTMLElement, set: HoverSet, place: Place) => void} */
const showTip = (figure, set, place) => {
  const {x, y} = toScreen(figure)(place), [, , ...texts] = place;
  tip.hidden = cursor.hidden = false;
  Object.assign(cursor.style, {left: `${x}px`, top: `${y}px`});
  const text = [set.name, ...texts.map((each, i) => set.axes?.[i] ? `${set.axes[i]}: ${each}` : each)].join("\n");
  // A screen reader says it again each time it is set.
  if (tip.textContent !== text) tip.textContent = text;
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

/**
 * It writes an amount as money in cost.go does.
 * @type {(amount: number) => string}
 */
const money = amount => {
  if (amount >= 100) return Math.round(amount).toLocaleString("en-US");
  const digits = amount >= 0.1 || amount === 0 ? 2 : 1 - Math.floor(Math.log10(amount));
  return (Math.round(amount * 10 ** digits) / 10 ** digits).toFixed(digits);
};

/**
 * It plans, orders and ranks as capacity.go does. A rate of 0 gives dashes.
 * @typedef {{rate: number, tokens: number, cards: number, price: number | null, hedge: string, ranked: boolean}} Replica
 * @type {(table: HTMLTableElement, rate: number) => void}
 */
const replan = (table, rate) => {
  const {headroom, spares, ordered} = JSON.parse(table.dataset.plan ?? "");
  const plans = all("tr[data-replica]", table).map(row => {
    const one = /** @type {Replica} */ (JSON.parse(row.dataset.replica ?? ""));
    const working = Math.max(1, Math.ceil(rate / (one.rate * (1 - headroom)) - 1e-9));
    const replicas = rate && working <= 1e9 ? working + spares : NaN;
    const hourly = replicas * (one.price ?? NaN), month = hourly * 730, cards = replicas * one.cards || NaN;
    const unit = [month, cards, replicas, 0].findIndex(Number.isFinite);
    return {row, one, replicas, cards, month, tokens: hourly / 3600 / (rate * one.tokens) * 1e6, unit, amount: [month, cards][unit] ?? 0, rank: 0};
  });
  /** @type {(a: typeof plans[0], b: typeof plans[0]) => number} */
  const compare = (a, b) => a.unit - b.unit || (Math.abs(a.amount - b.amount) <= 1e-9 * Math.max(a.amount, b.amount) ? 0 : a.amount - b.amount);
  if (ordered) table.tBodies[0].prepend(...plans.sort((a, b) => compare(a, b) || b.one.rate - a.one.rate).map(plan => plan.row));
  plans.forEach((plan, i) => {
    if (plan.one.ranked && plan.unit < 2) plan.rank = i && !compare(plan, plans[i - 1]) ? plans[i - 1].rank : i + 1;
  });
  const headings = /** @type {HTMLTableCellElement[]} */ (all("th[data-figure]", table));
  plans.forEach(({row, one, replicas, cards, month, tokens, rank}, i) => {
    /** @type {(value: number, write?: (value: number) => string) => string} */
    const cell = (value, write = whole => whole.toLocaleString("en-US")) => Number.isFinite(value) ? one.hedge + write(value) : "-";
    const tie = plans[i - 1]?.rank === rank || plans[i + 1]?.rank === rank ? "tie " : "";
    /** @type {Record<string, string>} */
    const texts = {rank: rank ? tie + rank : "-", replicas: cell(replicas), cards: cell(cards), month: cell(month, money), tokens: cell(tokens, money)};
    for (const heading of headings) row.children[heading.cellIndex].textContent = texts[heading.dataset.figure ?? ""];
  });
  const block = /** @type {HTMLElement} */ (table.closest(".block"));
  const caption = (table.ariaLabel ?? "").replace(/ for .*/, rate ? ` for ${rate} requests/s` : " for no rate");
  all(".caption", block)[0].textContent = all(".scroll", block)[0].ariaLabel = table.ariaLabel = caption;
};

/**
 * The plans are those of the rate in the field. A comma is refused, since 2,500 has two readings.
 * @type {(input: HTMLInputElement) => void}
 */
const replanAll = input => {
  const rate = /^\s*(\d+\.?\d*|\.\d+)\s*$/.test(input.value) ? Number(input.value) : 0, valid = rate > 0 && rate <= 1e12;
  input.ariaInvalid = String(!valid);
  all("#refusal")[0].textContent = valid ? "" : "Write a number above 0 and up to a trillion, with no comma, such as 2.5 or 2500.";
  for (const table of all("table[data-plan]")) replan(/** @type {HTMLTableElement} */ (table), valid ? rate : 0);
};

/** @type {(hash: string) => void} */
const openRun = hash => {
  const target = document.getElementById(hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
};

for (const button of all("button[data-tag]")) button.addEventListener("click", () => toggle(button));

addEventListener("scroll", hideTip, true);
for (const figure of all("figure")) {
  const plot = all(".plot", figure)[0];
  plot.addEventListener("pointermove", event => showNearest(figure, event));
  plot.addEventListener("pointerdown", event => showNearest(figure, event));
  // A finger leaves as soon as it has tapped.
  plot.addEventListener("pointerleave", event => { if (event.pointerType === "mouse") hideTip(); });
  readByKeys(figure, plot);
}

for (const link of /** @type {HTMLAnchorElement[]} */ (all("td a"))) link.addEventListener("click", () => openRun(link.hash));
addEventListener("hashchange", () => openRun(location.hash));
openRun(location.hash);

for (const heading of all(".sortable th")) heading.addEventListener("click", () => sortBy(/** @type {HTMLTableCellElement} */ (heading)));

for (const input of /** @type {HTMLInputElement[]} */ (all("#wanted"))) {
  all(".wanted")[0].hidden = false;
  input.addEventListener("input", () => replanAll(input));
  // After the Back button, a browser may put the old text into the field without an input event.
  addEventListener("pageshow", () => setTimeout(replanAll, 0, input));
}

const theme = all("#theme")[0];
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

// On paper nothing is folded, and a table's caption is in its head, which each page repeats.
addEventListener("beforeprint", () => {
  const folded = all("details:not([open])");
  for (const details of folded) details.setAttribute("open", "");
  const captions = /** @type {HTMLTableElement[]} */ (all("table:not(:has(.repeated))")).map(table => {
    const columns = table.rows[0].cells.length, row = table.createTHead().insertRow(0);
    row.className = "repeated";
    Object.assign(row.insertCell(), {colSpan: columns, textContent: table.ariaLabel});
    return row;
  });
  addEventListener("afterprint", () => {
    for (const details of folded) details.removeAttribute("open");
    for (const row of captions) row.remove();
  }, {once: true});
});
