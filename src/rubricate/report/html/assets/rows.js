// The table of rows: filters, search, order and pages.

const PAGE = 50;
const SNIPPET = 300;
const TYPING_PAUSE_MS = 200;

const SHOWS = {
  failing: ["Short of the best", (series, row) => "swn".includes(series.states[row])],
  best: ["Best score", (series, row) => series.states[row] === "b"],
  unjudged: ["Unjudged", (series, row) => "aem".includes(series.states[row])],
  unanswered: ["No response", (series, row) => series.states[row] === "n"],
  regressed: ["Regressed", (series, row) => series.changes?.[row] < 0],
  improved: ["Improved", (series, row) => series.changes?.[row] > 0],
};

const SORTS = {
  worst: ["Worst first", "merits", 1],
  best: ["Best first", "merits", -1],
  regressed: ["Most regressed", "changes", 1],
  improved: ["Most improved", "changes", -1],
};

const causeKey = ({ metric, name }) => `${metric}: ${name}`;
const sliceKey = ({ column, value }) => `${column} = ${value}`;
const filtersNow = () => ({ ...state, view: undefined, id: undefined, of: undefined });
const seriesOfMetric = () => index.series.filter((one) => !state.metric || one.metric === state.metric);

let lastMatch = {};

/** The numbers of the rows that pass the filters, in order. Null if a newer view took over. */
async function matchingRows(carryOn) {
  const key = JSON.stringify(["q", "metric", "candidate", "show", "group", "sort", "by"].map((name) => state[name]));
  if (lastMatch.key === key) return lastMatch.rows;
  const { q, candidate, show, group, sort, by } = state;
  const chosen = seriesOfMetric().filter((one) => !candidate || one.candidate === candidate);
  const found = q?.trim() && await search(q.trim(), carryOn);
  if (found === null) return null;

  const cause = index.causes.find((one) => causeKey(one) === group);
  const causeLines = cause && new Set(cause.lines);
  const shown = SHOWS[show]?.[1] ?? (() => true);
  const rows = (index.slices.find((one) => sliceKey(one) === group)?.rows ?? [...index.ids.keys()]).filter((row) =>
    chosen.some((series) => shown(series, row) && (!cause || causeLines.has(series.lines[row])))
    && (!found || index.series.some((series) => found.has(series.lines[row]))));

  if (sort === "id") {
    const { compare } = new Intl.Collator("en", { numeric: true });
    rows.sort((a, b) => compare(index.ids[a], index.ids[b]));
  } else if (SORTS[sort]) {
    const [, field, direction] = SORTS[sort];
    const columns = (index.series[by] ? [index.series[by]] : chosen).map((series) => series[field]).filter(Boolean);
    const keys = new Float64Array(index.ids.length);
    for (const row of rows) {
      const known = columns.map((column) => column[row]).filter((value) => value !== null);
      keys[row] = known.length ? direction * known.reduce((a, b) => a + b) / known.length : 2; // unjudged goes last
    }
    rows.sort((a, b) => keys[a] - keys[b]);
  }
  lastMatch = { key, rows };
  return rows;
}

let panel;

/** The toolbar outlives each change of the table, so that it keeps the focus. */
function makePanel() {
  const change = (fields, options) => go({ ...state, page: undefined, ...fields }, options);
  const select = (name, label, all, options) => h("select",
    { name, ariaLabel: label, onchange: (event) => change({ [name]: event.target.value, by: undefined }) },
    [["", all], ...options].map(([value, text]) => h("option", { value }, text)));
  const compared = index.series.some((series) => series.changes);
  const choices = (table) => Object.entries(table)
    .filter(([value]) => compared || !["regressed", "improved"].includes(value))
    .map(([value, [text]]) => [value, text]);
  const same = (values) => values.map((value) => [value, value]);
  const metrics = unique(index.series.map((series) => series.metric));
  const groups = [...index.causes.map(causeKey), ...index.slices.map(sliceKey)];
  let timer;
  const oninput = (event) => {
    clearTimeout(timer);
    timer = setTimeout(() => state.view === "rows" && change({ q: event.target.value }, { replace: true }), TYPING_PAUSE_MS);
  };
  const toolbar = h(".toolbar", { role: "search" },
    h("input", { type: "search", name: "q", placeholder: "Search rows and evidence", ariaLabel: "Search", oninput }),
    select("show", "Show", "All results", choices(SHOWS)),
    metrics.length > 1 && select("metric", "Metric", "All metrics", same(metrics)),
    index.candidates.length > 1 && select("candidate", "Candidate", "All candidates", same(index.candidates)),
    groups.length > 0 && select("group", "Cause or slice", index.slices.length ? "Any cause or slice" : "Any cause", same(groups)),
    select("sort", "Order", "File order", [...choices(SORTS), ["id", "By id"]]));
  const status = h("span.muted", { role: "status" });
  const pagers = [h(".pager"), h(".pager.below")];
  const table = h(".card.scroller");
  return { toolbar, status, pagers, table, node: h("div", toolbar, h(".between", status, pagers[0]), table, pagers[1]) };
}

async function rowsView(isCurrent, mount) {
  await loadIndex();
  panel ??= makePanel();
  for (const control of panel.toolbar.children) {
    const value = state[control.name] ?? "";
    if (control.value !== value) control.value = value;
  }
  mount(panel.node);
  const rows = await matchingRows((done) => {
    if (isCurrent()) panel.status.textContent = `Searching… ${Math.round(100 * done)}%`;
    return isCurrent();
  });
  if (!rows) return;
  const pages = Math.max(1, Math.ceil(rows.length / PAGE));
  const page = Math.min(pages, Math.max(1, Math.floor(state.page) || 1));
  const first = (page - 1) * PAGE;
  const series = seriesOfMetric();
  const lines = await Promise.all(rows.slice(first, first + PAGE).map((row) => tableLine(row, series)));
  if (!isCurrent()) return;

  const range = pages > 1 ? `${count(first + 1)}–${count(first + lines.length)} of ` : "";
  const filtered = rows.length < index.ids.length;
  panel.status.replaceChildren(h("span",
    `${range}${plural(rows.length, "row")}`, filtered && [`, out of ${count(index.ids.length)}. `, link(() => showRows(), "Clear filters")]));
  const turn = (place) => ([label, to]) => h("button", {
    id: `page-${place}-${label}`,
    disabled: to < 1 || to > pages || to === page,
    onclick: () => go({ ...state, page: to }).then(() => scrollTo(0, 0)),
  }, label);
  const turns = pages > 1 ? Object.entries({ First: 1, Previous: page - 1, Next: page + 1, Last: pages }) : [];
  panel.pagers.forEach((pager, place) => pager.replaceChildren(...turns.map(turn(place))));
  panel.table.replaceChildren(rows.length ? h("table.rows", tableHead(series), h("tbody", lines)) : h("p.empty", "No row matches."));
}

function tableHead(series) {
  const several = index.candidates.length > 1;
  const sorter = (one) => {
    const by = String(index.series.indexOf(one));
    const order = state.by === by && { worst: ["ascending", " ↑"], best: ["descending", " ↓"] }[state.sort];
    const button = link(() => go({ ...state, page: undefined, by, sort: order && state.sort === "worst" ? "best" : "worst" }),
      several ? named(one.candidate) : breakable(one.metric), order?.[1]);
    button.id = `sort-${by}`;
    return h("th.score", { scope: "col", ariaSort: order?.[0] ?? "none" }, button);
  };
  const lead = ["Row", "Prompt and response"].map((text) => h("th", { scope: "col", rowSpan: several ? 2 : 1 }, text));
  if (!several) return h("thead", h("tr", lead, series.map(sorter)));
  const metrics = groupBy(series, (one) => one.metric);
  return h("thead",
    h("tr", lead, metrics.map(([metric, own]) => h("th.spanning", { scope: "colgroup", colSpan: own.length }, breakable(metric)))),
    h("tr", series.map(sorter)));
}

const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, h("wbr")]);

async function tableLine(row, series) {
  const { results, cases } = await readRow(row);
  const known = cases[index.candidates.indexOf(state.candidate)] ?? cases.findLast(Boolean);
  const turn = known?.turns[known.answerTurn];
  const answer = turn?.steps.findLast((step) => step.text !== null || step.media.length);
  const snippet = (text, media = []) => h(".snippet", { dir: "auto" }, text?.slice(0, SNIPPET) || media.map((one) => one.name).join(", "));
  const whose = known && cases.length > 1 && h(".snippet.whose", named(index.candidates[cases.indexOf(known)]));
  const open = link(null, index.ids[row]);
  open.id = `row-${row}`;
  return h("tr", { onclick: () => getSelection().isCollapsed && showRow(index.ids[row], filtersNow()) },
    h("th.id", { scope: "row" }, open),
    h("td.text", snippet(turn?.user, turn?.media),
      h(".muted", whose, snippet(answer?.text ?? results.find((one) => one.error)?.error, answer?.media))),
    series.map((one) => h("td.score", scoreBadge(one, row), changeMark(one, row))));
}

function scoreBadge(series, row) {
  const { tone, label, worded } = STATES[series.states[row]];
  const value = series.values[row];
  // A score that is short of the best never rounds to it.
  const digits = tone === "part" && Number.isInteger(Number(value.toFixed(2))) && !Number.isInteger(value) ? 4 : 2;
  return Object.assign(badge(tone, worded ? label : value.toFixed(digits)), { title: label });
}

function changeMark(series, row) {
  const change = series.changes?.[row];
  if (!change) return null;
  const [tone, arrow, label] = change > 0 ? ["good", "▲", "Improved"] : ["bad", "▼", "Regressed"];
  return h(`span.arrow.${tone}`, { role: "img", ariaLabel: label, title: label }, arrow);
}
