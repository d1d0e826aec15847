// Which rows are on show, in what order, and the toolbar that chooses them.

const TYPING_PAUSE_MS = 200;

const isCompared = () => index.series.some((series) => series.changes);
const hasAny = (field) => index.series.some((series) => Object.keys(series[field]).length);
const hasState = (letter) => index.series.some((series) => series.states.includes(letter));
const isBest = (series, row) => series.states[row] === "b";
const isFlaky = (series, row) => [isBest, fallsShort].every((test) => triesOf(row).some((one) => test(series, one)));

// Each has its label, its test, and whether this report has a use for it.
const SHOWS = {
  failing: ["Short of the best", fallsShort],
  best: ["Best score", isBest],
  required: ["Failed a must-pass criterion", (series, row) => series.failsMustPass[row], () => hasAny("failsMustPass")],
  flaky: ["Flaky cases", isFlaky, () => index.tries.size],
  regressed: ["Regressed", (series, row) => series.changes?.[row] < 0, isCompared],
  improved: ["Improved", (series, row) => series.changes?.[row] > 0, isCompared],
  unanswered: ["No response", (series, row) => series.states[row] === "n", () => hasState("n")],
  inapplicable: ["Not applicable", (series, row) => series.states[row] === "x", () => hasState("x")],
  unjudged: ["Unjudged", (series, row) => series.reasons[row], () => overview.unjudged],
  ...Object.fromEntries((overview.unjudged?.reasons ?? []).map(({ kind }) =>
    [`unjudged:${kind}`, [`Unjudged: ${kind.replaceAll("_", " ")}`, (series, row) => series.reasons[row] === kind]])),
};

// Each has its label, the number that puts a result first when it is lowest, and whether there is a use for it.
const negated = (number) => (number === null ? null : -number);
const SORTS = {
  worst: ["Worst first", (series, row) => series.merits[row]],
  best: ["Best first", (series, row) => negated(series.merits[row])],
  regressed: ["Most regressed", (series, row) => series.changes?.[row] ?? null, isCompared],
  improved: ["Most improved", (series, row) => negated(series.changes?.[row] ?? null), isCompared],
  slowest: ["Slowest first", (series, row) => negated(latencyOf(series.candidate, row)), () => index.latency.length],
};

const causeKey = ({ metric, name }) => `${metric}: ${name}`;
const sliceKey = ({ column, value }) => `${column} = ${value}`;
const causeNamed = (key) => index.causes.find((one) => causeKey(one) === key);
const filtersNow = () => ({ ...state, view: undefined, id: undefined, step: undefined });
const seriesOfMetric = () => index.series.filter((one) => !state.metric || one.metric === state.metric);
const chosenSeries = () => seriesOfMetric().filter((one) => !state.candidate || one.candidate === state.candidate);

let lastMatch = {};

/** The numbers of the rows that pass the filters, in order, with a case's tries together. Null if a newer view took over. */
async function matchingRows(carryOn) {
  const key = JSON.stringify(["q", "metric", "candidate", "show", "cause", "slice", "sort", "by"].map((name) => state[name]));
  if (lastMatch.key === key) return lastMatch.rows;
  const { q, show, slice, sort, by } = state;
  const [chosen, cause] = [chosenSeries(), causeNamed(state.cause)];
  const found = q?.trim() && await search(q, carryOn);
  if (found === null) return null;

  const causeLines = cause && new Set(cause.lines);
  const shown = SHOWS[show]?.[1] ?? (() => true);
  const isFound = (series, row) => found.has(series.lines[row])
    || index.series.some((other) => other.candidate === series.candidate && found.get(other.lines[row]));
  const passes = (series, row) => shown(series, row) && (!cause || causeLines.has(series.lines[row])) && (!found || isFound(series, row));
  const rows = (index.slices.find((one) => sliceKey(one) === slice)?.rows ?? [...index.ids.keys()])
    .filter((row) => chosen.some((series) => passes(series, row)));

  if (sort === "id") {
    const { compare } = new Intl.Collator("en", { numeric: true });
    rows.sort((a, b) => compare(index.ids[a], index.ids[b]));
  } else if (SORTS[sort]) {
    const columns = index.series[by] ? [index.series[by]] : chosen;
    const keys = new Float64Array(index.ids.length);
    for (const row of rows) {
      const known = triesOf(row).flatMap((one) => columns.map((series) => SORTS[sort][1](series, one))).filter((value) => value !== null);
      keys[row] = known.length ? known.reduce((a, b) => a + b) / known.length : Number.MAX_VALUE; // unjudged goes last
    }
    rows.sort((a, b) => keys[a] - keys[b]);
  }
  const lines = groupBy(rows, (row) => index.cases[row] ?? row).map(([, tries]) => tries);
  lastMatch = { key, passes, lines, rows: lines.flat() };
  return lastMatch.rows;
}

function makeToolbar() {
  let timer;
  let typed; // the state that the last pause in typing made; more typing replaces it, so that Back undoes a whole search
  const change = (fields, options) => {
    clearTimeout(timer);
    return go({ ...state, page: undefined, q: box.value, ...fields }, options);
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (state.view !== "rows") return;
      change({}, { replace: typed === state });
      typed = state;
    }, TYPING_PAUSE_MS);
  };
  const box = h("input", { type: "search", name: "q", placeholder: "Search rows and evidence", ariaLabel: "Search", oninput });
  // A cause belongs to one metric, so of the two the one chosen last decides.
  const implied = {
    cause: (key) => (key && state.metric ? { metric: causeNamed(key).metric } : {}),
    metric: (metric) => (metric && metric !== causeNamed(state.cause)?.metric ? { cause: undefined } : {}),
  };
  const option = (value, text = value) => h("option", { value }, text);
  const select = (name, label, all, options) => h("select",
    { name, ariaLabel: label, onchange: ({ target: { value } }) => change({ [name]: value, by: undefined, ...implied[name]?.(value) }) },
    option("", all), options);
  const choices = (table) => Object.entries(table).filter(([, [, , isOfUse]]) => !isOfUse || isOfUse()).map(([value, [text]]) => option(value, text));
  const metrics = unique(index.series.map((series) => series.metric));
  const causes = groupBy(index.causes, (one) => one.metric)
    .map(([label, own]) => h("optgroup", { label }, own.map((one) => option(causeKey(one), one.name))));
  return h(".toolbar", { role: "search" },
    box,
    select("show", "Show", "All results", choices(SHOWS)),
    metrics.length > 1 && select("metric", "Metric", "All metrics", metrics.map((one) => option(one))),
    index.candidates.length > 1 && select("candidate", "Candidate", "All candidates", index.candidates.map((one) => option(one))),
    causes.length > 0 && select("cause", "Cause", "Any cause", causes),
    index.slices.length > 0 && select("slice", "Slice", "Any slice", index.slices.map((one) => option(sliceKey(one)))),
    select("sort", "Order", "File order", [...choices(SORTS), option("id", "By id")]));
}
