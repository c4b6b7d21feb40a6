"use strict";
const PAGE_OF_CASES = 50;
const PAGE_OF_CELLS = 220;
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function setUpTheme() {
  const button = one("#theme");
  let dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const label = () => (button.textContent = dark ? "Light theme" : "Dark theme");
  button.onclick = () => {
    dark = !dark;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    label();
  };
  label();
  button.hidden = false;
}

async function copy(button) {
  const text = one("pre", button.parentElement);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'" };
const isDeferred = (element) => element.localName === "noscript";

function textOf(element) {
  if (!isDeferred(element)) return element.textContent;
  return element.textContent.replace(/<[^>]*>/g, "").replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity);
}

function build(item) {
  if (!isDeferred(item.element)) return;
  const template = document.createElement("template");
  template.innerHTML = item.element.textContent;
  const built = template.content.firstElementChild;
  built.hidden = true;
  item.element.replaceWith(built);
  item.element = built;
}

// Every case is in the page. This shows a page of those that match, and draws the grid.
function setUpCases() {
  const search = one("#search");
  const suiteFilter = one("#suite");
  const chips = all("button[data-group]");
  const groups = all(".group").map((element) => ({ element, limit: PAGE_OF_CASES, ...element.dataset }));
  const grids = all(".grid").map((element) => ({ element, limit: PAGE_OF_CELLS }));
  const cases = groups.flatMap((group) =>
    all(".case, noscript", group.element).map((element) => ({ element, group, suite: element.dataset.suite ?? "0" })),
  );
  const byId = new Map(cases.map((item) => [item.element.id, item]));
  let chosen = null;

  function matching() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const has = (item, word) => (item.text ??= textOf(item.element).toLowerCase()).includes(word);
    return cases.filter(
      (item) =>
        (!chosen || item.group.group === chosen) &&
        (!suiteFilter?.value || item.suite === suiteFilter.value) &&
        words.every((word) => has(item, word)),
    );
  }

  function offerMore(part, total) {
    const button = one(":scope > .more", part.element) ?? part.element.nextElementSibling;
    button.hidden = total <= part.limit;
    button.textContent = `Show more (${(total - part.limit).toLocaleString("en")} left)`;
    button.onclick = () => {
      part.limit *= 4;
      show();
    };
  }

  function cell(item, position) {
    build(item);
    const link = document.createElement("a");
    link.href = `#${item.element.id}`;
    link.className = item.group.group;
    link.textContent = item.group.glyph;
    link.title = link.ariaLabel = `${one("summary b", item.element).textContent}: ${item.group.word}`;
    link.tabIndex = position ? -1 : 0;
    return link;
  }

  function show() {
    const found = matching();
    const filtered = Boolean(chosen || search.value.trim());
    const shown = new Set();
    for (const group of groups) {
      const members = found.filter((item) => item.group === group);
      members.slice(0, group.limit).forEach((item) => shown.add(item));
      group.element.hidden = !members.length;
      group.element.open ||= filtered;
      offerMore(group, members.length);
    }
    const linked = byId.get(location.hash.slice(1));
    if (found.includes(linked)) shown.add(linked);
    shown.forEach(build);
    for (const item of cases) {
      if (!isDeferred(item.element) && item.element.hidden === shown.has(item)) item.element.hidden = !shown.has(item);
    }
    for (const grid of grids) {
      const members = found.filter((item) => item.suite === grid.element.dataset.suite);
      grid.element.replaceChildren(...members.slice(0, grid.limit).map(cell));
      offerMore(grid, members.length);
    }
    for (const chip of chips) chip.ariaPressed = String(chip.dataset.group === chosen);
    const count = (items) => items.length.toLocaleString("en");
    one("#matches").textContent = found.length < cases.length ? `${count(found)} of ${count(cases)} cases` : "";
  }

  function openLinked() {
    const item = byId.get(location.hash.slice(1));
    if (item && !matching().includes(item)) {
      chosen = null;
      search.value = "";
      if (suiteFilter) suiteFilter.value = "";
    }
    show();
    if (!item) return;
    item.group.element.open = item.element.open = true;
    focusCase(item.element);
  }

  function focusCase(element) {
    one("summary", element).focus({ preventScroll: true });
    element.scrollIntoView();
  }

  function stepThroughCases(step) {
    const listed = all(".group[open]:not([hidden]) > .case:not([hidden])");
    const next = listed[listed.indexOf(document.activeElement.closest(".case")) + step];
    if (!next) return;
    next.open = true;
    focusCase(next);
  }

  function stepThroughGrid(event) {
    const cells = [...event.currentTarget.children];
    const across = cells.filter((link) => link.offsetTop === cells[0].offsetTop).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
    if (!step) return;
    event.preventDefault();
    cells[cells.indexOf(event.target) + step]?.focus();
  }

  for (const chip of chips) {
    chip.onclick = () => {
      chosen = chosen === chip.dataset.group ? null : chip.dataset.group;
      show();
    };
  }
  for (const grid of grids) grid.element.onkeydown = stepThroughGrid;
  one(".toolbar").oninput = show;
  one(".toolbar").hidden = false;
  addEventListener("hashchange", openLinked);
  addEventListener("click", (event) => location.hash && event.target.hash === location.hash && openLinked());
  addEventListener("keydown", (event) => {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = { "/": () => search.focus(), j: () => stepThroughCases(1), k: () => stepThroughCases(-1) }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
  openLinked();
  document.body.dataset.ready = "";
}

setUpTheme();
addEventListener("click", (event) => event.target.matches("[data-copy]") && copy(event.target));
if (one("#search")) setUpCases();
