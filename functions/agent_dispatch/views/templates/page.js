"use strict";
// Search, and on a served page a refresh in place. Only rows that the server has rendered are ever shown.
const SHOWN = 20;
const FOCUSABLE = "a, summary, [tabindex]";
const byId = id => document.getElementById(id);
const refreshSeconds = Number(document.body.dataset.refresh);
const box = byId("query");
let stored = {number: null, rows: []};
let lookUpTimer;

async function fetchPage(path) {
  const reply = await fetch(path, {signal: AbortSignal.timeout(60000)}).catch(() => {
    throw new Error("Its server does not answer.");
  });
  const text = await reply.text();
  if (!reply.ok) throw new Error(reply.status === 503 ? text : `Its server answered ${reply.status}.`);
  return new DOMParser().parseFromString(text, "text/html");
}

// A number may be typed as 40, #40, issue 40, PR #40, acme/app#40 or an address on GitHub.
function parse(typed) {
  const text = typed.toLowerCase().replace(/["\u201c\u201d]/g, "").replace(/\bauthor:\s*@?/g, "@").trim();
  const rest = text.replace(/^(?:issue|pr|pull(?: request)?|gh)[\s:-]*(?=#?\s*\d)/, "").replace(/^#\s+/, "#");
  const match = rest.match(/^(?:(?:https?:\/\/[^/]+\/)?([^\s#]+?)\s*(?:#|\/issues\/|\/pull\/)|#)?0*(\d{1,9})(?:[/#?].*)?$/);
  if (!match) return {words: text.split(/\s+/)};
  // Digits alone may as well be part of a title, such as "404".
  return {repository: match[1], number: match[2], inTitle: /^\d+$/.test(text) && new RegExp(`\\b${text}\\b`)};
}

function hasNumber(row, {repository, number}) {
  const home = row.dataset.repository.toLowerCase();
  const here = !repository || home === repository || home.endsWith(`/${repository}`);
  return Boolean(number) && here && row.dataset.numbers.split(" ").includes(number);
}

function hasText(row, {words, inTitle}) {
  if (!words) return inTitle && inTitle.test(row.querySelector(".title").textContent);
  const text = `${row.dataset.repository} ${row.textContent}`.toLowerCase();
  return words.every(word => text.includes(word));
}

function search() {
  const text = box.value.trim(), query = parse(text), found = new Map();
  // What the store has just said about an issue is newer than the page.
  const issueOf = row => row.dataset.key.match(/.*?#\d+/)[0], answered = new Set(stored.rows.map(issueOf));
  const listed = [...byId("content").querySelectorAll("[data-key]")].filter(row => !answered.has(issueOf(row)));
  const rows = text ? [...stored.rows, ...listed] : [];
  for (const row of [...rows.filter(row => hasNumber(row, query)), ...rows.filter(row => hasText(row, query))]) {
    if (!found.has(row.dataset.key)) found.set(row.dataset.key, row);
  }
  byId("results").replaceChildren(...[...found.values()].slice(0, SHOWN).map(row => {
    const copy = row.cloneNode(true);
    copy.className = "";
    return copy;
  }));
  const asking = refreshSeconds && query.number && stored.number !== query.number;
  byId("results").hidden = !found.size;
  byId("no-match").hidden = Boolean(!text || found.size || asking || stored.error);
  byId("match-count").textContent = stored.error
    || (found.size > SHOWN ? `The first ${SHOWN} of ${found.size} matches. Add a word to narrow them.` : "");
  return query;
}

// The page holds a period, and the store may know an older issue.
async function lookUp(number) {
  const answer = await fetchPage(`find/${number}`).then(
    page => ({number, rows: [...page.querySelectorAll("[data-key]")]}),
    error => ({number, rows: [], error: `The store was not searched. ${error.message}`}),
  );
  if (parse(box.value).number !== number) return;
  keepingPlace(() => {
    stored = answer;
    search();
  });
}

function typed() {
  stored = {number: null, rows: []};
  const {number} = search();
  clearTimeout(lookUpTimer);
  if (refreshSeconds && number) lookUpTimer = setTimeout(lookUp, 300, number);
}

// Makes a change that replaces elements, and restores what was unfolded, focused and in view.
function keepingPlace(change) {
  const open = [...document.querySelectorAll("details[open]")].map(fold => fold.id);
  const focused = document.activeElement, part = focused.parentElement?.closest("[id]"), row = focused.closest("[data-key]");
  const index = part ? [...(row ?? part).querySelectorAll(FOCUSABLE)].indexOf(focused) : -1;
  const scrolled = [focused.scrollLeft, focused.scrollTop];
  const anchor = [...document.querySelectorAll("section[id]")].find(section => section.getBoundingClientRect().bottom > 0);
  const top = anchor?.getBoundingClientRect().top;
  change();
  for (const id of open) byId(id)?.setAttribute("open", "");
  if (index >= 0 && !focused.isConnected) {
    const key = row && `[data-key="${CSS.escape(row.dataset.key)}"]`;
    const scope = row ? byId(part.id)?.querySelector(key) ?? document.querySelector(key) : byId(part.id);
    const target = scope?.querySelectorAll(FOCUSABLE)[index];
    if (row) target?.closest("details")?.setAttribute("open", "");
    target?.focus({preventScroll: true});
    target?.scrollTo(...scrolled);
  }
  if (scrollY && anchor && byId(anchor.id)) scrollBy(0, byId(anchor.id).getBoundingClientRect().top - top);
}

let askedAt = Date.now();
async function refresh() {
  askedAt = Date.now();
  try {
    const page = await fetchPage("./");
    keepingPlace(() => {
      for (const id of ["heading", "as-of", "health", "content"]) byId(id).replaceWith(page.getElementById(id));
      search();
    });
    document.title = page.title;
    byId("stale").hidden = true;
    if (stored.number) await lookUp(stored.number);
  } catch (error) {
    byId("stale-cause").textContent = error.message;
    byId("stale").hidden = false;
    byId("health").hidden = true;
  }
}

// A tab that nobody looks at reads nothing.
function refreshIfDue() {
  if (!document.hidden && Date.now() - askedAt >= refreshSeconds * 1000) refresh();
}

byId("find").hidden = false;
box.addEventListener("input", typed);
// The search is kept with the tab's history, so it is there after Back or a reload.
const remember = () => history.replaceState({query: box.value}, "");
box.addEventListener("input", remember);
addEventListener("hashchange", remember);
if (history.state?.query) {
  box.value = history.state.query;
  typed();
}
document.addEventListener("keydown", event => {
  if (event.key !== "/" || event.target === box || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  box.focus();
});
if (refreshSeconds) {
  byId("refresh").hidden = false;
  byId("refresh").addEventListener("click", refresh);
  document.addEventListener("visibilitychange", refreshIfDue);
  setInterval(refreshIfDue, 1000);
}
