// The table of rows, a page at a time. A case's tries share a line.

const PAGE = 50;
const SNIPPET = 300;
const BEFORE_HIT = 20; // characters of a snippet
const DRAG_PIXELS = 4;

let panel;

/** The toolbar outlives each change of the table, so that it keeps the focus. */
function makePanel() {
  const toolbar = makeToolbar();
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
  const pages = Math.max(1, Math.ceil(lastMatch.lines.length / PAGE));
  const page = Math.min(pages, Math.max(1, Math.floor(state.page) || 1));
  const first = (page - 1) * PAGE;
  const series = seriesOfMetric();
  const lines = await Promise.all(lastMatch.lines.slice(first, first + PAGE).map((tries) => tableLine(tries, series)));
  if (!isCurrent()) return;

  const range = pages > 1 ? `${count(first + 1)}–${count(first + lines.length)} of ` : "";
  const filtered = rows.length < index.ids.length;
  const cause = causeNamed(state.cause);
  panel.status.replaceChildren(h("span",
    range, index.tries.size > 0 && `${plural(lastMatch.lines.length, "case")}, `, plural(rows.length, "row"),
    filtered && `, out of ${count(index.ids.length)}`,
    cause && [", with ", h("strong", directed(cause.name)), ` in ${cause.metric}`],
    (filtered || cause) && [". ", link(() => showRows(), "Clear filters")]));
  panel.place = { page, pages };
  const turn = (place) => ([label, to]) => h("button", {
    id: `page-${place}-${label}`,
    disabled: to < 1 || to > pages || to === page,
    onclick: () => go({ ...state, page: to }).then(() => scrollTo(0, 0)),
  }, label);
  const turns = pages > 1 ? Object.entries({ First: 1, Previous: page - 1, Next: page + 1, Last: pages }) : [];
  panel.pagers.forEach((pager, place) => pager.replaceChildren(...turns.map(turn(place))));
  panel.table.replaceChildren(rows.length ? h("table.rows", tableHead(series), h("tbody", lines)) : h("p.empty", "No row matches."));
}

/** Moves the focus a line up or down, turning the page at either end. */
async function moveInTable(by) {
  if (view.ariaBusy === "true") return;
  const links = () => [...view.querySelectorAll(".id button")];
  const from = links().findIndex((one) => one.closest("tr").contains(document.activeElement));
  const next = links()[from < 0 ? 0 : from + by];
  const page = panel.place.page + by;
  if (next) return next.focus();
  if (page < 1 || page > panel.place.pages) return;
  await go({ ...state, page });
  links().at(by > 0 ? 0 : -1).focus();
}

const timedCandidates = () => index.candidates.filter((name) => index.latency.some(([timed]) => timed === name));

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
  const lead = [index.tries.size ? "Case" : "Row", "Prompt and response"];
  return headOfScores(lead, series, sorter, index.latency.length ? ["Latency"] : []);
}

/** The head of a table with a column for each series. Candidates stand under their metric. */
function headOfScores(before, series, column, after = []) {
  const several = allCandidates.length > 1;
  const plain = (text) => h("th", { scope: "col", rowSpan: several ? 2 : 1 }, text);
  const metrics = groupBy(series, (one) => one.metric)
    .map(([metric, own]) => h("th.spanning", { scope: "colgroup", colSpan: own.length }, breakable(metric)));
  return h("thead", h("tr", before.map(plain), several ? metrics : series.map(column), after.map(plain)), several && h("tr", series.map(column)));
}

/** A narrow window hides the table's head, and shows this in each cell. */
function cellName({ metric, candidate }) {
  const hasOneMetric = overview.means.every((one) => one.metric === metric);
  return { title: allCandidates.length < 2 ? metric : hasOneMetric ? named(candidate) : `${metric} · ${named(candidate)}` };
}

const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, h("wbr")]);

/** What the user said. In a conversation the last words alone, such as "Yes, please", would say little. */
function askedIn({ turns, openingTurn, answerTurn }) {
  return turns.slice(openingTurn, answerTurn + 1).map((turn) => turn.user || namesOf(turn.media)).filter(Boolean).join(" › ");
}

const namesOf = (media) => media.map((one) => one.name).join(", ");

/** One line of the text, from just before what the search found. */
function snippet(text = "") {
  const at = soughtNow()?.exec(text)?.index ?? 0;
  const start = at > BEFORE_HIT ? Math.max(at - 2 * BEFORE_HIT, text.lastIndexOf(" ", at - BEFORE_HIT) + 1) : 0;
  const shown = `${start ? "… " : ""}${text.slice(start, start + SNIPPET)}`;
  return h(".snippet", { dir: directionOf(shown) }, directed(shown));
}

/** The line previews an answer that passes the filters: the newest that fell short, if one did. */
async function tableLine(tries, series) {
  const passing = (row) => chosenSeries().filter((one) => one.lines[row] !== null && lastMatch.passes(one, row));
  const failing = (row) => passing(row).filter((one) => fallsShort(one, row) || one.reasons[row]);
  const row = tries.find((one) => failing(one).length) ?? tries[0];
  const { results, cases } = await readRow(row);
  const newest = (own) => index.candidates.findLast((name) => own.some((one) => one.candidate === name));
  const candidate = newest(failing(row)) ?? newest(passing(row)) ?? index.candidates[cases.findLastIndex(Boolean)];
  const [known, own] = [cases[index.candidates.indexOf(candidate)], results.filter((one) => one.series.candidate === candidate)];
  const step = known?.turns[known.answerTurn]?.steps.findLast((one) => one.text !== null || one.media.length);
  const asked = known ? askedIn(known) : "";
  const answer = known?.appError ?? (step ? step.text || namesOf(step.media) : own.find((one) => one.error)?.error);
  const name = index.cases[row] ?? index.ids[row];
  const sought = soughtNow();
  const elsewhere = sought && !hitIn([name, asked, answer], sought) && hitIn(own.map((one) => ({ ...one, series: null })), sought);

  let pressed;
  const onclick = (event) => {
    const button = event.target.closest("button");
    const selects = !button && pressed && Math.hypot(event.x - pressed.x, event.y - pressed.y) > DRAG_PIXELS;
    if (!selects) showRow(index.ids[button?.value || row], filtersNow());
  };
  const open = Object.assign(link(null, marked(name)), { id: `row-${tries[0]}` });
  const scores = (one) => (row in index.cases ? triesOf(row).map((each) => tryButton(one, each)) : scoreBadge(one, row));
  return h("tr", { onclick, onpointerdown: (event) => (pressed = event) },
    h("th.id", { scope: "row" }, open),
    h("td.text", snippet(asked),
      h(known?.appError ? ".answer.error" : ".answer.muted", known && cases.length > 1 && h(".snippet.whose", named(candidate)), snippet(answer)),
      elsewhere && h(".answer.muted", h(".snippet.whose", "Found"), snippet(elsewhere))),
    series.map((one) => h("td.score", cellName(one), h(".scores", scores(one), changeMark(one, row)))),
    index.latency.length > 0 && h("td.latency.muted", { title: "Latency" }, timedCandidates().map((one) => meanLatency(one, row)).join(" · ")));
}

function meanLatency(candidate, row) {
  const times = triesOf(row).map((one) => latencyOf(candidate, one)).filter((time) => time !== null);
  return times.length ? seconds(times.reduce((a, b) => a + b) / times.length) : "–";
}

function tryButton(series, row) {
  const { tone, label } = STATES[series.states[row]];
  const title = `${index.ids[row]}: ${label}`;
  return h(`button.try.${tone}`, { value: row, title, ariaLabel: title, tabIndex: -1 }, sign(tone));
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
  const [tone, arrow, way] = change > 0 ? ["good", "▲", "Improved"] : ["bad", "▼", "Regressed"];
  const label = row in index.cases ? `${way}, over all tries` : way;
  return h(`span.arrow.${tone}`, { role: "img", ariaLabel: label, title: label }, arrow);
}
