// The first view: the decision, and what it rests on.

const DECISIONS = { ship: ["good", "Ship"], dont_ship: ["bad", "Don't ship"], cannot_tell: ["warn", "Can't tell"] };
const OUTCOMES = {
  pass: ["good", "Pass"], fail: ["bad", "Fail"], undecided: ["warn", "Undecided"],
  better: ["good", "Better"], worse: ["bad", "Worse"], cannot_tell: ["warn", "Can't tell"],
};
const CAUSES_SHOWN = 6;
const SLICES_SHOWN = 12;

const allCandidates = unique(overview.means.map((one) => one.candidate));

function overviewView() {
  const notes = overview.notes.length > 0 && section("Notes", h("ul.notes", overview.notes.map((note) => h("li", note))));
  return [
    overview.decisions.map(decisionCard),
    overview.warnings.length > 0 && warning(overview.warnings.map((line) => h("p", line))),
    overview.unjudged && unjudgedWarning(overview.unjudged),
    overview.gates.length > 0 && section("Gates", h(".card", overview.gates.map(gateLine))),
    section("Scores", meansTable()),
    overview.comparisons.length > 0 && section("Difference from the baseline", overview.comparisons.map(comparisonCard)),
    overview.causes.length > 0 && section("Why it fails", groupBy(overview.causes, (one) => one.metric).map(causesCard)),
    overview.tries.length > 0 && section("Tries", triesTable()),
    overview.latency.length > 0 && section("Latency", latencyTable()),
    overview.foundSlices.length > 0 && section("Slices",
      h("p.muted.lead", "Means by the columns that sort the rows into a few groups. No decision rests on them."),
      groupBy(overview.foundSlices, (one) => one.column).map(slicesTable)),
    notes,
    (overview.run || overview.usage) && h("p.muted.usage", [overview.run, overview.usage].filter(Boolean).join(" ")),
  ];
}

function decisionCard({ candidate, decision, reasons }) {
  const [tone, label] = DECISIONS[decision];
  return h(`.verdict.${tone}`,
    sign(tone),
    h("div", h("h1", label, candidate && [" ", h("span", candidate)]), h("ul", reasons.map((reason) => h("li", reason))),
      overview.gates.some((one) => one.candidate === candidate && one.outcome === "fail" && isMustPass(one))
        && link(() => showRows({ show: "required", candidate }), "Show the rows that fail a must-pass criterion")));
}

const warning = (...body) => h(".warning", { role: "alert" }, h("span.sign", { ariaHidden: "true" }, "!"), h("div", body));

function unjudgedWarning({ headline, sum, reasons, outlook }) {
  return warning(
    h("p", headline, " ", link(() => showRows({ show: "unjudged" }), "Show the unjudged rows")),
    h("p.muted", sum),
    h("ul.notes", reasons.map(({ kind, text, rows }) =>
      h("li", text, " ", reasons.length > 1 && link(() => showRows({ show: `unjudged:${kind}` }), `Show ${plural(rows, "row")}`)))),
    outlook.map((line) => h("p", line)));
}

const isMustPass = ({ gate, metric }) => gate === `${metric}: must-pass criteria`;

function gateLine(one) {
  const { gate, metric, candidate, outcome, reason } = one;
  const isOfScores = overview.means.some((mean) => mean.metric === metric);
  const filters = isMustPass(one) ? { metric, show: "required" } : isOfScores ? { metric, show: "failing", sort: "worst" } : { sort: "slowest" };
  return h(".line.gate",
    h("div", badge(...OUTCOMES[outcome])),
    h("div", h("code", gate), allCandidates.length > 1 && h("span.muted", ` for ${named(candidate)}`)),
    h(".muted", reason, outcome === "fail" && [" ", link(() => showRows({ ...filters, candidate }), "Show the rows")]));
}

/** A small table of figures. The first cell of a line names it. */
function figures(headings, lines) {
  const line = ([name, ...cells]) => h("tr", h("th", { scope: "row" }, name), cells.map((cell, at) => h("td", { title: headings[at + 1] }, h("div", cell))));
  return h(".card.scroller", h("table.figures", h("thead", h("tr", headings.map((text) => h("th", { scope: "col" }, text)))), h("tbody", lines.map(line))));
}

function triesTable() {
  return figures(["Metric", "Pass on any try", "Pass on every try", "Cases fully judged", "Flaky"],
    overview.tries.map(({ metric, candidate, any, every, cases, flaky }) => [
      [h("strong", metric), allCandidates.length > 1 && h("span.muted", ` ${named(candidate)}`)], any, every, count(cases),
      flaky ? link(() => showRows({ metric, candidate, show: "flaky" }), plural(flaky, "flaky case")) : "None",
    ]));
}

function latencyTable() {
  return figures(["Candidate", "Mean", "Median", "95th percentile", "Slowest", "Rows timed"],
    overview.latency.map(({ candidate, mean, p50, p95, max, timed, rows }) => [
      h("strong", named(candidate)), ...[mean, p50, p95].map(seconds),
      link(() => showRows({ candidate, sort: "slowest" }), seconds(max)), `${count(timed)} of ${count(rows)}`,
    ]));
}

function slicesTable([column, slices]) {
  const cell = (slice) => (series) => {
    const one = slice.means.find(({ metric, candidate }) => metric === series.metric && candidate === series.candidate);
    return h("td", cellName(series), one && h("div", { title: `${one.judged} rows judged` },
      h("strong", one.mean), " ", one.plot[0] !== null && h("span.muted", one.interval)));
  };
  const series = groupBy(overview.means, (one) => one.metric).flatMap(([, own]) => own);
  return h(".card.scroller", h("table.figures.slices",
    headOfScores([column], series, (one) => h("th", { scope: "col" }, allCandidates.length > 1 ? named(one.candidate) : breakable(one.metric))),
    h("tbody", slices.map((slice) => h("tr",
      h("th", { scope: "row" }, link(() => showRows({ slice: sliceKey(slice) }), sliceKey(slice)), " ", h("span.muted", plural(slice.rows, "row"))),
      series.map(cell(slice)))))));
}

/** A point with its interval, on an axis from `low` to `high`. */
function plot([point, from, to], [low, high], tone, label) {
  const at = (value) => (value - low) / (high - low);
  return h(`.plot.${tone}`, { role: "img", ariaLabel: label },
    low < 0 && high > 0 && h(".zero", { style: { left: percent(at(0)) } }),
    from !== null && h(".range", { style: { left: percent(at(from)), right: percent(1 - at(to)) } }),
    point !== null && h(".point", { style: { left: percent(at(point)) } }));
}

const axis = (...labels) => h(".axis", { ariaHidden: "true" }, labels.map((label) => h("span", label)));

function meansTable() {
  const several = allCandidates.length > 1;
  const aside = (one, show, words) => one[show] > 0
    && h("span.aside", link(() => showRows({ show, metric: one.metric, candidate: one.candidate }), `${count(one[show])} ${words}`));
  const line = (one) => h(".line.mean",
    several ? h(".name", named(one.candidate)) : metricName(one),
    h(".figure", h("strong", one.mean), one.weighted && h("span.muted", `weighted ${one.weighted}`)),
    h(".scaled", h("span", one.axis[0]),
      plot(one.plot, one.axis, several && one.candidate === allCandidates[0] ? "plain" : "accent", `${one.mean}, ${one.interval}`),
      h("span", one.axis[1])),
    h(".muted.interval", one.interval),
    h(".judged",
      one.unjudged ? link(() => showRows({ show: "unjudged", metric: one.metric, candidate: one.candidate }), badge("warn", one.judged)) : one.judged,
      aside(one, "unanswered", "with no response"), aside(one, "inapplicable", "not applicable")));
  const sliceLine = (one) => (slice) => h(".line.mean",
    h(".name", link(() => showRows({ metric: one.metric, slice: sliceKey(slice) }), `${slice.column} = ${slice.value}`)),
    h(".figure", slice.mean),
    h(".scaled", h("span", one.axis[0]), plot(slice.plot, one.axis, "plain", `${slice.mean}, ${slice.interval}`), h("span", one.axis[1])),
    h(".muted.interval", slice.interval),
    h(".judged", slice.judged));
  const lines = (one) => [line(one), one.slices.length > 0 && inBatches(h("div"), one.slices, SLICES_SHOWN, sliceLine(one), (more) => h(".line", more))];
  return h(".card",
    h(".line.mean.head", h("div", several ? "Metric and candidate" : "Metric"), h("div", "Mean"), h("div"), h("div", "95% interval"), h(".judged", "Rows judged")),
    groupBy(overview.means, (one) => one.metric).map(([, means]) => h(".group", several && h(".line.title", metricName(means[0])), means.map(lines))));
}

function metricName({ metric, direction }) {
  return h(".metric", link(() => showRows({ metric, sort: "worst" }), breakable(metric)), h("span.muted", direction));
}

function comparisonCard(one) {
  const filters = { metric: one.metric, candidate: one.candidate };
  const slices = one.slices.toSorted((a, b) => (a.decision === "cannot_tell") - (b.decision === "cannot_tell") || b.rows - a.rows);
  const reach = 1.1 * [one, ...slices].flatMap((each) => each.plot).reduce((most, end) => Math.max(most, Math.abs(end)), 0.01);
  const line = (each, ...name) => h(".line.difference",
    h(".name", name),
    h("div", badge(...OUTCOMES[each.decision])),
    plot(each.plot, [-reach, reach], OUTCOMES[each.decision][0], each.difference),
    h(".interval", each.difference));
  const sliceLine = (slice) => line(slice,
    link(() => showRows({ ...filters, slice: sliceKey(slice) }), `${slice.column} = ${slice.value}`),
    h("span.muted", plural(slice.rows, "row")));
  const [left, right] = one.ends;
  return h(".card",
    h(".line.difference.head",
      h(".name.wide", h("strong", one.metric), h("span", `${named(one.candidate)} against ${named(one.baseline)}`)),
      axis(`← ${left}`, "0", `${right} →`), h("div")),
    inBatches(h(".group", line(one, h("strong", "All rows"))), slices, SLICES_SHOWN, sliceLine, (more) => h(".line", more)),
    h(".facts", one.lines.map((text) => h("span", `${text} `)),
      one.regressed > 0 && link(() => showRows({ ...filters, show: "regressed", sort: "regressed" }), `Show ${plural(one.regressed, overview.tries.length ? "regressed case" : "regressed row")}`)));
}

function causesCard([metric, causes]) {
  const most = Math.max(...causes.flatMap((cause) => cause.counts.map(([, failures]) => failures)));
  const bar = ([name, failures, , change], place, all) => h(".tally",
    all.length > 1 && h("span.muted.who", named(name)),
    h(".bar", h(all.length > 1 && !place ? ".plain" : ".accent", { style: { width: percent(failures / most) } })),
    h("span.count", count(failures)),
    all.length > 1 && h(`span.change.${change > 0 ? "bad" : "good"}`, change ? `${change > 0 ? "+" : "−"}${count(Math.abs(change))}` : ""));
  const example = (cause) => ({ id, candidate, text, evidence }) => h("li",
    link(() => showRow(id), id), allCandidates.length > 1 && h("span.muted", ` ${named(candidate)}`, (text || evidence) && " ·"), " ",
    !cause.name.includes(text) && [h("span", directed(text)), " "], h("span.muted", directed(evidence)));
  const line = (cause) => h(".line.cause",
    h("div",
      link(() => showRows({ metric, cause: causeKey(cause) }), directed(cause.name)),
      h("ul.examples", cause.examples.slice(0, 2).map(example(cause)))),
    h("div", cause.counts.map(bar)));
  const judged = unique(causes[0].counts.map(([, , rows]) => count(rows))).join(" and ");
  return h(".card",
    h(".line.cause.head", h("strong", metric), h("div", `Failures in ${judged} judged ${judged === "1" ? "row" : "rows"}`)),
    inBatches(h("div"), causes, CAUSES_SHOWN, line, (more) => h(".line", more)));
}
