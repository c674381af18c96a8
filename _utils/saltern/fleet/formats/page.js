"use strict";
const PAGE = 100;
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const statuses = Object.keys(report.counts);
const outcomes = Object.fromEntries(Object.entries(report.letters).map(([name, l]) => [l, name]));
const number = (value) => value.toLocaleString("en");
const utc = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");
const collator = new Intl.Collator("en", { numeric: true });

// Every child that is a string becomes a text node, so nothing that a minion claims is markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
const badge = (status) => make("span", { className: `status ${status}` }, status);

const failures = report.states.map(([result, name]) => ({ result, name, minions: [] }));
for (const minion of report.minions) {
  minion.states = minion.states.map((index) => failures[index]);
  minion.days = minion.days.padStart(report.days, ".");
  if (minion.status !== "silent") minion.states.forEach((state) => state.minions.push(minion.id));
}

function details(minion) {
  const element = make("details", {}, make("summary", {}, minion.id));
  const fill = () => {
    const counts = Object.entries(minion.counts).map(([name, n]) => `${number(n)} ${name}`);
    const run = `${minion.test ? "Test run" : "Highstate"} ${minion.jid}. States: ${counts.join(", ")}.`;
    element.append(
      make("p", {}, minion.time ? run : "No highstate is recorded."),
      make("ul", {}, ...minion.states.map((s) => make("li", {}, badge(s.result), " ", s.name))),
    );
  };
  element.addEventListener("toggle", fill, { once: true });
  return element;
}

function strip(minion) {
  const ariaLabel = `Failed on ${failedDays(minion)} of ${report.days} days`;
  const days = [...minion.days].map((letter) => make("i", { className: outcomes[letter] ?? "" }));
  return make("span", { className: "days", role: "img", ariaLabel }, ...days);
}
const failedDays = (minion) => minion.days.split(report.letters.failed).length - 1;

function link(name, minions) {
  const onclick = () => {
    byId("search").value = "";
    show({ view: views[0], status: null, only: { name, ids: new Set(minions) } });
    byId("clear").focus();
  };
  return make("button", { onclick }, name);
}

// A column has a title, what to sort by, and what to draw. Numbers sort with the largest first.
const counted = (title, of) => [title, (row) => -of(row), (row) => number(of(row))];
const views = [
  {
    name: "Minions",
    rows: report.minions,
    sort: 1,
    has: (minion, status) => minion.status === status,
    words: (m) => [m.id, m.status, m.commit, ...m.states.map((state) => state.name)].join("\n"),
    columns: [
      ["Minion", (m) => m.id, details],
      ["Status", (m) => statuses.indexOf(m.status), (m) => badge(m.status)],
      counted("Failing", (m) => (m.counts.failed ?? 0) + (m.counts.drifted ?? 0)),
      ["Commit", (m) => m.commit ?? "", (m) => make("code", {}, (m.commit ?? "").slice(0, 12))],
      ["Last run (UTC)", (m) => m.time ?? 0, (m) => (m.time ? utc(m.time) : "never")],
      ["Recent days", (m) => -failedDays(m), strip],
    ],
  },
  {
    name: "States",
    rows: failures.filter((s) => s.minions.length).sort((a, b) => b.minions.length - a.minions.length),
    sort: 1,
    has: (state, status) => state.result === status,
    words: (state) => `${state.name}\n${state.result}`,
    columns: [
      ["State", (s) => s.name, (s) => link(s.name, s.minions)],
      ["Result", (s) => statuses.indexOf(s.result), (s) => badge(s.result)],
      counted("Minions", (s) => s.minions.length),
    ],
  },
  {
    name: `By ${report.by}`,
    rows: report.groups,
    sort: 1,
    has: (group, status) => group.counts[status] > 0,
    words: (group) => group.name,
    columns: [
      [report.by, (g) => g.name, (g) => link(g.name || "(none)", g.minions)],
      ...statuses.map((status) => counted(status, (g) => g.counts[status])),
    ],
  },
].slice(0, report.groups.length ? 3 : 2);

const shown = { view: null, status: null, only: null, sort: 0, order: 1, page: 0, pages: 1 };

function show(change) {
  if (change.view && change.view !== shown.view) {
    Object.assign(shown, { sort: change.view.sort, order: 1, only: null });
    byId("head").replaceChildren(...change.view.columns.map(heading));
  }
  const { view, status, only, sort, order, page } = Object.assign(shown, { page: 0 }, change);
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (row) => words.every((w) => (row.text ??= view.words(row).toLowerCase()).includes(w));
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  const rows = view.rows
    .filter((row) => (!status || view.has(row, status)) && (!only || only.ids.has(row.id)) && matches(row))
    .map((row) => [view.columns[sort][1](row), row])
    .sort(([a], [b]) => order * compare(a, b));
  const first = page * PAGE, part = rows.slice(first, first + PAGE);
  const line = ([, row]) => make("tr", {}, ...view.columns.map((column) => make("td", {}, column[2](row))));
  byId("rows").replaceChildren(...part.map(line));
  shown.pages = Math.ceil(rows.length / PAGE);
  byId("place").textContent = rows.length
    ? `${number(first + 1)} to ${number(first + part.length)} of ${number(rows.length)}`
    : "Nothing to show";
  // A button that is disabled outright would lose the keyboard's place.
  byId("previous").ariaDisabled = page === 0;
  byId("next").ariaDisabled = page + 1 >= shown.pages;
  Object.assign(byId("clear"), { hidden: !only, textContent: only ? `Only ${only.name} \u00d7` : "" });
  const mark = (id, set) => [...byId(id).children].forEach(set);
  mark("head", (th, at) => (th.ariaSort = at !== sort ? null : order > 0 ? "ascending" : "descending"));
  mark("views", (button, at) => (button.ariaPressed = views[at] === view));
  mark("summary", (button, at) => (button.ariaPressed = statuses[at] === status));
}

function heading([title], sort) {
  const onclick = () => show({ sort, order: shown.sort === sort ? -shown.order : 1 });
  return make("th", { scope: "col" }, make("button", { onclick }, title));
}

function chart() {
  const date = (day) => utc(report.time - (report.days - 1 - day) * 86400).slice(0, 10);
  for (let day = 0; day < report.days; day++) {
    const counts = Object.keys(outcomes)
      .map((letter) => [outcomes[letter], report.minions.filter((m) => m.days[day] === letter).length])
      .filter(([, count]) => count);
    const title = `${date(day)}: ${counts.map(([name, n]) => `${number(n)} ${name}`).join(", ") || "no runs"}`;
    const column = make("div", { role: "img", title, ariaLabel: title });
    for (const [className, count] of counts) {
      column.appendChild(make("span", { className })).style.height = `${(100 * count) / report.minions.length}%`;
    }
    byId("chart").append(column);
  }
  byId("axis").append(make("span", {}, date(0)), make("span", {}, date(report.days - 1)));
}

const base = report.commit ? `${report.held ? "held by a rollback at" : "at"} ${report.commit.slice(0, 12)}` : "not deployed";
byId("about").textContent =
  `Target ${report.target}, ${number(report.minions.length)} in all, on ${utc(report.time)} UTC. Base is ${base}.`;
byId("notes").append(...report.notes.map((note) => make("li", {}, note)));
for (const status of statuses) {
  const onclick = () => show({ status: shown.status === status ? null : status });
  const count = make("b", {}, number(report.counts[status]));
  byId("summary").append(make("button", { className: status, onclick }, count, ` ${status}`));
}
byId("views").append(...views.map((view) => make("button", { onclick: () => show({ view }) }, view.name)));
byId("search").oninput = () => show({});
byId("previous").onclick = () => shown.page > 0 && show({ page: shown.page - 1 });
byId("next").onclick = () => shown.page + 1 < shown.pages && show({ page: shown.page + 1 });
byId("clear").onclick = () => {
  show({ only: null });
  byId("search").focus();
};
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
chart();
show({ view: views[0] });
