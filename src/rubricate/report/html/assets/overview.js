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
    overview.warnings.length > 0 && warnings(),
    overview.gates.length > 0 && section("Gates", h(".card", overview.gates.map(gateLine))),
    section("Scores", [meansTable(), overview.facts.length > 0 && h("ul.notes", overview.facts.map((fact) => h("li", fact)))]),
    overview.comparisons.length > 0 && section("Difference from the baseline", overview.comparisons.map(comparisonCard)),
    overview.causes.length > 0 && section("Why it fails", groupBy(overview.causes, (one) => one.metric).map(causesCard)),
    notes,
    (overview.run || overview.usage) && h("p.muted.usage", [overview.run, overview.usage].filter(Boolean).join(" ")),
  ];
}

function decisionCard({ candidate, decision, reasons }) {
  const [tone, label] = DECISIONS[decision];
  return h(`.verdict.${tone}`,
    sign(tone),
    h("div", h("h1", label, candidate && [" ", h("span", candidate)]), h("ul", reasons.map((reason) => h("li", reason)))));
}

function warnings() {
  const unjudged = overview.means.some((one) => one.unjudged);
  return h(".warning", { role: "alert" },
    h("span.sign", { ariaHidden: "true" }, "!"),
    h("div", overview.warnings.map((line) => h("p", line)),
      unjudged && link(() => showRows({ show: "unjudged" }), "Show the unjudged rows")));
}

function gateLine({ gate, candidate, outcome, reason }) {
  return h(".line.gate",
    h("div", badge(...OUTCOMES[outcome])),
    h("div", h("code", gate), allCandidates.length > 1 && h("span.muted", ` for ${named(candidate)}`)),
    h(".muted", reason));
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
  const line = (one) => h(".line.mean",
    several ? h(".name", named(one.candidate)) : metricName(one),
    h(".figure", h("strong", one.mean), one.weighted && h("span.muted", `weighted ${one.weighted}`)),
    h(".scaled", h("span", one.axis[0]),
      plot(one.plot, one.axis, several && one.candidate === allCandidates[0] ? "plain" : "accent", `${one.mean}, ${one.interval}`),
      h("span", one.axis[1])),
    h(".muted.interval", one.interval),
    h(".judged",
      one.unjudged ? link(() => showRows({ show: "unjudged", metric: one.metric, candidate: one.candidate }), badge("warn", one.judged)) : one.judged,
      one.unanswered > 0 && h("span.muted", `${count(one.unanswered)} with no response`)));
  const sliceLine = (one) => (slice) => h(".line.mean",
    h(".name", link(() => showRows({ metric: one.metric, group: sliceKey(slice) }), `${slice.column} = ${slice.value}`)),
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
  return h(".metric", link(() => showRows({ metric, sort: "worst" }), metric), h("span.muted", direction));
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
    link(() => showRows({ ...filters, group: sliceKey(slice) }), `${slice.column} = ${slice.value}`),
    h("span.muted", plural(slice.rows, "row")));
  const [left, right] = one.ends;
  return h(".card",
    h(".line.difference.head",
      h(".name.wide", h("strong", one.metric), h("span", `${named(one.candidate)} against ${named(one.baseline)}`)),
      axis(`← ${left}`, "0", `${right} →`), h("div")),
    inBatches(h(".group", line(one, h("strong", "All rows"))), slices, SLICES_SHOWN, sliceLine, (more) => h(".line", more)),
    h(".facts", one.lines.map((text) => h("span", `${text} `)),
      one.regressed > 0 && link(() => showRows({ ...filters, show: "regressed", sort: "regressed" }), `Show ${plural(one.regressed, "regressed row")}`)));
}

function causesCard([metric, causes]) {
  const most = Math.max(...causes.flatMap((cause) => cause.counts.map(([, failures]) => failures)));
  const bar = ([name, failures, , change], place, all) => h(".tally",
    all.length > 1 && h("span.muted.who", named(name)),
    h(".bar", h(all.length > 1 && !place ? ".plain" : ".accent", { style: { width: percent(failures / most) } })),
    h("span.count", count(failures)),
    all.length > 1 && h(`span.change.${change > 0 ? "bad" : "good"}`, change ? `${change > 0 ? "+" : "−"}${count(Math.abs(change))}` : ""));
  const example = (cause) => ({ id, candidate, text, evidence }) => h("li",
    link(() => showRow(id), id), allCandidates.length > 1 && h("span.muted", ` ${named(candidate)} ·`), " ",
    !cause.name.includes(text) && h("bdi", `${text} `), h("bdi.muted", evidence));
  const line = (cause) => h(".line.cause",
    h("div",
      link(() => showRows({ metric, group: causeKey(cause) }), cause.name),
      h("ul.examples", cause.examples.slice(0, 2).map(example(cause)))),
    h("div", cause.counts.map(bar)));
  const judged = unique(causes[0].counts.map(([, , rows]) => count(rows))).join(" and ");
  return h(".card",
    h(".line.cause.head", h("strong", metric), h("div", `Failures in ${judged} judged rows`)),
    inBatches(h("div"), causes, CAUSES_SHOWN, line, (more) => h(".line", more)));
}
