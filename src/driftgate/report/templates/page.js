"use strict";
const PAGE_OF_CASES = 50;
const PAGE_OF_CELLS = 220;
const THEME_KEY = "driftgate-theme";
const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// A browser may refuse storage, as in a sandboxed frame. The theme then lasts for this page only.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function applyChosenTheme() {
  const chosen = withStorage((storage) => storage.getItem(THEME_KEY));
  if (chosen) document.documentElement.dataset.theme = chosen;
}

function setUpTheme() {
  const button = one("#theme");
  const chosen = document.documentElement.dataset.theme;
  let dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const label = () => (button.textContent = dark ? "Light theme" : "Dark theme");
  button.onclick = () => {
    dark = !dark;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    withStorage((storage) => storage.setItem(THEME_KEY, document.documentElement.dataset.theme));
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

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'", "&nbsp;": " " };
const isDeferred = (element) => element.localName === "noscript";

const OUR_WORDS = /<(i|h3|th|footer)\b[^>]*>.*?<\/\1>|<div class="command">.*?<\/div>/gs;
const WITHIN_A_TEXT = /<\/?(?:del|ins|mark|bdi|pre|details|summary)\b[^>]*>/g;
const asSearched = (text) => text.toLowerCase().replace(/\s+/g, " ");

// What users and models wrote in a case. Each side of a diff is read as one unbroken text.
function textOf(element) {
  const html = element[isDeferred(element) ? "textContent" : "innerHTML"].replace(OUR_WORDS, "");
  const without = (side) => html.replace(new RegExp(`<pre class="${side}.*?</pre>`, "gs"), "");
  const sides = html.includes('<pre class="old') ? `${without("old")} ${without("new")}` : html;
  const text = sides.replace(WITHIN_A_TEXT, "").replace(/<[^>]*>/g, " ");
  return asSearched(text.replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity));
}

// The texts that the page cuts or breaks up, whole.
const wholeText = (item) => (item.whole ??= document.getElementById(`${item.element.id}-text`)?.content.textContent.replace(/\s+/g, " ") ?? "");
const isShownIn = (item, phrase) => (item.text ??= textOf(item.element)).includes(phrase);
const holds = (item, phrase) => isShownIn(item, phrase) || wholeText(item).toLowerCase().includes(phrase);

// A match in text that was cut is quoted at the top of its case.
function quoteMatch(item, phrase) {
  one(".match", item.element)?.remove();
  const at = phrase && !isShownIn(item, phrase) ? wholeText(item).toLowerCase().indexOf(phrase) : -1;
  if (at < 0) return;
  const textContent = `… ${wholeText(item).slice(Math.max(at - 120, 0), at + phrase.length + 120)} …`;
  one(":scope > div", item.element).prepend(Object.assign(document.createElement("pre"), { className: "text match", textContent }));
}

function showSample(button) {
  const card = button.closest(".case");
  for (const each of all("[data-sample]", card)) each.ariaPressed = String(each.dataset.sample === button.dataset.sample);
  for (const sample of all(".sample", card)) sample.hidden = sample.id !== `${card.id}-${button.dataset.sample}`;
}

function sayIfUnknown(id) {
  one("#unknown")?.remove();
  if (!id || document.getElementById(id)) return;
  const textContent = "The link names a case that is not on this page. It may have been renamed, removed or not selected.";
  one("main").prepend(Object.assign(document.createElement("p"), { id: "unknown", className: "card warning", role: "alert", textContent }));
  scrollTo(0, 0);
}

const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey || event.isComposing;

function startSearch(field) {
  field?.focus();
  field?.select();
}

// The keys of the report, on a page whose list of cases needs no script.
function onKeyInAList(event) {
  if (hasModifier(event) || event.target.matches("input") || !["/", "j", "k"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "/") return startSearch(one("[type=search]"));
  const rows = all(".case > summary, a.name");
  rows[rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1)]?.focus();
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
// The filters and the open case live in the address, so a reload or Back finds them again.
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
  const count = (items) => items.length.toLocaleString("en");
  const searched = () => asSearched(search.value).trim();
  let chosen = null;
  let current = null;

  function matching() {
    const phrase = searched();
    return cases.filter(
      (item) =>
        (!chosen || item.group.group === chosen) &&
        (!suiteFilter?.value || item.suite === suiteFilter.value) &&
        (!phrase || holds(item, phrase)),
    );
  }

  function readAddress() {
    const query = new URLSearchParams(location.search);
    search.value = query.get("q") ?? "";
    chosen = groups.find((group) => group.group === query.get("show"))?.group ?? null;
    if (suiteFilter) {
      const named = [...suiteFilter.options].find((option) => option.dataset.name === query.get("suite"));
      suiteFilter.value = named?.value ?? "";
    }
    current = byId.get(location.hash.slice(1)) ?? null;
  }

  function writeAddress() {
    const address = new URL(location);
    const filters = { q: search.value, show: chosen, suite: suiteFilter?.selectedOptions[0].dataset.name };
    for (const [name, value] of Object.entries(filters)) {
      if (value) address.searchParams.set(name, value);
      else address.searchParams.delete(name);
    }
    address.hash = current?.element.id ?? "";
    history.replaceState(null, "", address);
    history.scrollRestoration = current ? "manual" : "auto";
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
    const filtered = found.length < cases.length || Boolean(chosen);
    const shown = new Set();
    for (const group of groups) {
      const members = found.filter((item) => item.group === group);
      members.slice(0, group.limit).forEach((item) => shown.add(item));
      group.element.hidden = !members.length;
      group.element.open ||= filtered;
      one("summary small", group.element).textContent = count(members);
      offerMore(group, members.length);
    }
    if (current) shown.add(current);
    shown.forEach(build);
    shown.forEach((item) => quoteMatch(item, searched()));
    for (const item of cases) {
      if (!isDeferred(item.element) && item.element.hidden === shown.has(item)) item.element.hidden = !shown.has(item);
    }
    for (const grid of grids) {
      const members = found.filter((item) => item.suite === grid.element.dataset.suite);
      grid.element.replaceChildren(...members.slice(0, grid.limit).map(cell));
      grid.element.parentElement.hidden = !members.length;
      offerMore(grid, members.length);
    }
    for (const chip of chips) chip.ariaPressed = String(chip.dataset.group === chosen);
    const cut = searched() && Number(one("#matches").dataset.cut ?? 0);
    const caveat = cut ? `. In ${cut.toLocaleString("en")}, only the text that is shown was searched: run.json has the rest` : "";
    one("#matches").textContent = found.length < cases.length ? `${count(found)} of ${count(cases)} cases${caveat}` : "";
  }

  function filter() {
    current = null;
    show();
    writeAddress();
  }

  function followAddress() {
    readAddress();
    sayIfUnknown(location.hash.slice(1));
    if (!current) return show();
    if (!matching().includes(current)) {
      chosen = null;
      search.value = "";
      if (suiteFilter) suiteFilter.value = "";
    }
    show();
    open(current);
  }

  function open(item) {
    current = item;
    if (isDeferred(item.element) || item.element.hidden) show();
    item.group.element.open = item.element.open = true;
    one("summary", item.element).focus({ preventScroll: true });
    item.element.scrollIntoView();
    writeAddress();
  }

  function stepThroughCases(step) {
    const found = matching();
    const from = byId.get(document.activeElement.closest(".case")?.id) ?? (document.activeElement === document.body && current);
    const next = found[found.indexOf(from) + step];
    if (!next) return;
    const place = found.filter((item) => item.group === next.group).indexOf(next);
    if (place === next.group.limit) next.group.limit += PAGE_OF_CASES;
    open(next);
  }

  function onKey(event) {
    if (hasModifier(event)) return;
    const next = () => stepThroughCases(1);
    const keys =
      event.target === search
        ? { Enter: next, ArrowDown: next, Escape: () => search.blur() }
        : { "/": () => startSearch(search), j: next, k: () => stepThroughCases(-1) };
    if (!Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  }

  function onClick(event) {
    if (location.hash && event.target.hash === location.hash) return followAddress();
    const item = byId.get(event.target.closest(".case")?.id);
    if (!item || event.target.closest("a")) return;
    current = item;
    writeAddress();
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
      filter();
    };
  }
  for (const grid of grids) grid.element.onkeydown = stepThroughGrid;
  one(".toolbar").oninput = filter;
  one(".toolbar").hidden = false;
  // The browser moves the focus when it goes to a fragment, which is after popstate and before load.
  addEventListener("popstate", followAddress);
  for (const name of ["hashchange", "load"]) addEventListener(name, () => current && open(current));
  addEventListener("click", onClick);
  addEventListener("keydown", onKey);
  followAddress();
  document.body.dataset.ready = "";
}

applyChosenTheme();
addEventListener("pageshow", applyChosenTheme);
addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.closest("[data-sample]")) showSample(target.closest("[data-sample]"));
});
addEventListener("DOMContentLoaded", () => {
  setUpTheme();
  if (one("#search")) setUpCases();
  else addEventListener("keydown", onKeyInAList);
});
