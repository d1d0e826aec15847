// One row, with its candidates side by side: the scores and what failed, then what was said, then the other verdicts.

const VERDICTS = new Map([[true, ["good", "Met"]], [false, ["bad", "Not met"]], [null, ["warn", "Undecided"]]]);

async function rowView(isCurrent, mount, shows = (series) => true) {
  await loadIndex();
  const row = index.ids.indexOf(state.id ?? "");
  if (row < 0) return mount(h("p.empty", "This report has no such row."));
  const [{ results: all, cases }, rows] = await Promise.all([readRow(row), matchingRows(isCurrent)]);
  if (!isCurrent()) return;
  const results = all.filter((one) => shows(one.series));

  const at = rows.indexOf(row);
  const step = (by, id, label) => h("button",
    { id, disabled: at < 0 || rows[at + by] === undefined, onclick: () => showRow(index.ids[rows[at + by]], filtersNow()) }, label);
  const back = async () => {
    const line = lastMatch.lines.findIndex((tries) => tries.includes(row));
    await showRows({ ...filtersNow(), page: line < PAGE ? undefined : 1 + Math.floor(line / PAGE) });
    document.getElementById(`row-${lastMatch.lines[line]?.[0]}`)?.focus();
  };
  const several = index.candidates.length > 1;
  const table = (...bodies) => h(".card.scroller", h("table.sides",
    several && h("thead", h("tr", h("td"), index.candidates.map((name) => h("th", { scope: "col" }, named(name))))), bodies));
  // The metric that was chosen comes first, then those that fell short, then those that went unjudged.
  const rank = ([metric, own]) => [metric === (state.metric ?? causeNamed(state.cause)?.metric),
    own.some(({ series }) => fallsShort(series, row)), own.some(({ series }) => series.reasons[row]), true].indexOf(true);
  const metrics = groupBy(results, (one) => one.series.metric).sort((a, b) => rank(a) - rank(b))
    .map(([metric, own]) => metricLines(metric, own, row, cases));
  const rest = metrics.map((one) => one.rest).filter(Boolean);
  const known = cases.findLast(Boolean);
  mount(
    h(".between.row-head",
      h(".row-title", h("button", { id: "back", onclick: back }, "← Rows"), h("h1", index.ids[row])),
      h(".pager", at >= 0 && h("span.muted", `${count(at + 1)} of ${count(rows.length)}`), step(-1, "previous", "Previous"), step(1, "next", "Next"))),
    h(".between.asked", known && snippet(askedIn(known)), row in index.cases && triesBar(row)),
    table(h("tbody", outcomeLines(cases, results, row)), metrics.map((one) => one.first)),
    section("What was said", table(h("tbody", inputLines(cases, results, row)))),
    ...(rest.length ? [section("The rest of the grading", table(rest))] : []));
  focusStep();
}

/** A button for each try of the row's case, with the sign of its worst result. */
function triesBar(row) {
  const tries = triesOf(row);
  const button = (one, at) => {
    const { tone, label } = STATES[[..."nwseabvxm"].find((letter) => chosenSeries().some((series) => series.states[one] === letter)) ?? "m"];
    const id = { "-1": "previous-try", 0: "this-try", 1: "next-try" }[at - tries.indexOf(row)] ?? "";
    return h("button", { id, title: label, ariaCurrent: String(one === row), onclick: () => showRow(index.ids[one], filtersNow()) },
      sign(tone), ` Try ${at + 1}`);
  };
  return h(".pager.tries", { role: "group", ariaLabel: "Tries" }, tries.map(button));
}

const resultsOf = (results, place) => results.filter((one) => one.series.candidate === index.candidates[place]);

/** What went wrong in the answer itself, whichever metric is read. */
function outcomeLines(cases, results, row) {
  const jumps = cases.map((one, place) => {
    const own = resultsOf(results, place);
    const isAtFault = one && !isPlain(one) && own.some(({ series }) => fallsShort(series, row));
    return isAtFault ? stepLinks(failedSteps(one, faultsByStep(own)), place) : [];
  });
  const first = jumps.findLast((links) => links.length)?.[0];
  if (first) first.id = "first-failed-step";
  return [
    sides("No answer", cases.map((one) => one?.appError && [badge("warn", whatFailed(one)), h(".error", prose(one.appError))])),
    sides("How it ended", cases.map((one) => one && !one.appError && ending(one))),
    sides("Failed steps", jumps.map((links) => links.length > 0 && h(".jumps", links))),
  ];
}

/** A line of the table: a heading, and a cell for each candidate. */
function sides(heading, cells, selector = "tr") {
  if (!cells.some(Boolean)) return null;
  const side = (cell, place) => h("td", index.candidates.length > 1 && cell && h(".side", named(index.candidates[place])), cell);
  return h(selector, h("th", { scope: "row" }, heading), cells.map(side));
}

/** What the candidates have in common is shown once. */
function shared(heading, cases, pick, show) {
  const values = cases.map((one) => (one ? pick(one) : null));
  const present = values.filter((_, place) => cases[place]);
  if (unique(present.map((value) => JSON.stringify(value))).length > 1) return sides(heading, values.map((value) => value && show(value)));
  return present[0] && h("tr", h("th", { scope: "row" }, heading), h("td", { colSpan: cases.length }, show(present[0])));
}

function inputLines(cases, results, row) {
  if (!cases.some(Boolean)) return h("tr", h("td.muted", { colSpan: cases.length + 1 }, "The results file does not hold this row's text."));
  const plain = cases.every((one) => !one || isPlain(one));
  const prompt = ({ turns: [turn] }) => (turn?.user || turn?.media.length ? [turn.user, turn.media] : null);
  const answer = (one, place) => {
    if (!one) return h("span.muted", "This candidate lacks the row.");
    if (!plain) return timeline(one, place, faultsByStep(resultsOf(results, place)));
    if (one.appError) return ending(one);
    const step = one.turns[0]?.steps[0];
    return said(step?.text, step?.media ?? []);
  };
  return [
    shared("Columns", cases, (one) => (one.columns.length ? one.columns : null),
      (columns) => h("dl.columns", columns.map(([name, value]) => h("div", h("dt", name), h("dd", prose(value)))))),
    shared("Instruction", cases, (one) => one.system, prose),
    shared("Agents", cases, (one) => one.agents, (text) => folded("Configuration", () => code(text))),
    shared("Tools", cases, (one) => one.tools, (text) => folded("Declarations", () => code(text))),
    shared("Simulated user's plan", cases, (one) => one.plan, prose),
    plain && shared("Prompt", cases, prompt, (parts) => said(...parts)),
    shared("Context", cases, (one) => (one.context?.length ? one.context : null), (passages) => h(".passages", passages.map(prose))),
    shared("Reference", cases, (one) => one.reference, prose),
    sides(plain ? "Response" : "Conversation", cases.map(answer)),
    sides(cases.some((one) => one?.plan) ? "Mean latency of a turn" : "Latency",
      index.candidates.map((name) => latencyOf(name, row) !== null && seconds(latencyOf(name, row)))),
  ];
}

/** `first` has the score and what kept it from the best, and `rest` has all else, if there is more. */
function metricLines(metric, own, row, cases) {
  const results = index.candidates.map((name) => own.find((one) => one.series.candidate === name));
  const each = (cell) => results.map((result, place) => result && cell(result, place));
  const traced = cases.some((one) => one && !isPlain(one));
  const steps = (numbers, place) => (traced ? stepLinks(numbers, place) : []);

  // Candidates' verdicts on the same criterion share a line, even if one lists it twice.
  const criteria = new Map();
  each(({ verdicts = [] }, place) => {
    for (const [criterion, same] of groupBy(verdicts, (one) => one.criterion)) {
      same.forEach((verdict, repeat) => {
        const key = `${repeat} ${criterion}`;
        if (!criteria.has(key)) criteria.set(key, results.map(() => null));
        criteria.get(key)[place] = verdict;
      });
    }
  });
  const { direction } = overview.means.find((one) => one.metric === metric);
  const criterionLine = (verdicts) =>
    sides(criterionCell(verdicts.find(Boolean)), verdicts.map((one, place) => one
      && [verdictCell(one, steps(one.steps, place)), hooks.beside(results[place], { criterion: one.criterion })]));
  const sentencesLine = (heading, pick) => sides(heading, each(({ sentences = [] }, place) => sentences.some(pick)
    && sentences.filter(pick).map((one) => sentenceCard(one, steps(unique([one.step, ...one.steps ?? []]), place), results[place]))));
  const isMet = (verdicts) => verdicts.every((one) => !one || (one.met && !one.doubtful));
  const isRequired = (verdicts) => verdicts.some((one) => one?.mustPass);
  const isFine = (sentence) => ["good", "plain"].includes(labelOf(sentence)[0]);
  const failed = [...criteria.values()].filter((one) => !isMet(one)).sort((a, b) => isRequired(b) - isRequired(a));
  const rest = [
    ...[...criteria.values()].filter(isMet).map(criterionLine),
    sentencesLine("Sentences", isFine),
    sides("Notes", each(({ notes }) => notes?.length > 0 && notes.map(prose))),
    sides("Judge exchange", each(({ calls, line }) => calls > 0 && folded(plural(calls, "call"), () => exchanges(line)))),
  ].filter(Boolean);
  return {
    first: h("tbody",
      sides([h("strong", breakable(metric)), h(".muted", direction)],
        each((one, place) => [scoreCell(one, row, cases[place]), hooks.beside(one)]), "tr.metric-line"),
      failed.map(criterionLine),
      sentencesLine("Sentences at fault", (one) => !isFine(one)),
      sides("Explanation", each(({ explanation, verdicts }) => explanation && !verdicts.length && prose(explanation)))),
    rest: rest.length > 0 && h("tbody", h("tr.metric-title", h("th", h("strong", breakable(metric))), h("td", { colSpan: results.length })), rest),
  };
}

function scoreCell({ series, line, grade, weighted, error, explanation, verdicts }, row, known) {
  const stages = index.causes.filter((one) => one.isStage && one.lines.includes(line));
  const isSaidAbove = known?.appError && error?.includes(known.appError);
  const extras = Object.entries({ weighted, grade }).filter(([, value]) => typeof value === "number");
  return [
    h(".tags", scoreBadge(series, row), changeMark(series, row), stages.map((one) => h("span.tag.stage", one.name)),
      extras.map(([name, value]) => h("span.muted", `${name} ${value.toFixed(2)}`)),
      explanation && verdicts.length > 0 && folded("Explanation", () => prose(explanation))),
    error && !isSaidAbove && h(".error", prose(error)),
  ];
}

function criterionCell({ criterion, source, weight, mustPass }) {
  const tags = [mustPass && "must pass", weight < 0 && "penalty: met by not doing this", weight !== 1 && `weight ${weight}`].filter(Boolean);
  return [h(".criterion", prose(criterion)), source && h(".muted.source", prose(`“${source}”`)),
    tags.length > 0 && h(".tags", tags.map((tag) => h(tag === "must pass" ? "span.tag.stage" : "span.tag", tag)))];
}

function verdictCell({ met, evidence, measured, close, doubtful }, steps) {
  return h(".judgement",
    h("div", badge(...VERDICTS.get(met))),
    h("div",
      evidence && prose(evidence),
      measured && !evidence.includes(measured) && h(".muted", prose(measured)),
      h(".tags", close && h("span.tag", doubtful ? "doubtful" : "close call"), steps)));
}

function sentenceCard(one, steps, result) {
  const [tone, label] = labelOf(one);
  const excerpt = (title, text) => text && h("blockquote", h(".caption", title), prose(text));
  return h(`.sentence.${tone}`,
    h("div", h(".claim", prose(one.sentence)), h(".tags", badge(tone, label), steps), one.rationale && h(".muted", prose(one.rationale)),
      hooks.beside(result, { sentence: one.sentence })),
    h("div", excerpt("Supported by", one.supporting_excerpt), excerpt("Contradicted by", one.contradicting_excerpt)));
}

async function exchanges(line) {
  let material = ""; // left out where it repeats the exchange before
  return (await readLine(EXCHANGES, line)).map((one, at) => {
    material = one.material ?? material;
    return h(".exchange",
      h(".caption", `Call ${at + 1}, to ${one.judge}`), code([material, one.task].filter(Boolean).join("\n\n")),
      h(".caption", "Reply"), code(one.reply));
  });
}
