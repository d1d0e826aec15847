// One row: its candidates side by side, and under each the verdicts with their evidence.

const VERDICTS = new Map([[true, ["good", "Met"]], [false, ["bad", "Not met"]], [null, ["warn", "Undecided"]]]);

async function rowView(isCurrent, mount) {
  await loadIndex();
  const row = index.ids.indexOf(state.id ?? "");
  if (row < 0) return mount(h("p.empty", "This report has no such row."));
  const [{ results, cases }, rows] = await Promise.all([readRow(row), matchingRows(isCurrent)]);
  if (!isCurrent()) return;

  const at = rows.indexOf(row);
  const step = (by, id, label) => h("button",
    { id, disabled: at < 0 || rows[at + by] === undefined, onclick: () => showRow(index.ids[rows[at + by]], filtersNow()) }, label);
  const back = async () => {
    await showRows({ ...filtersNow(), page: at < PAGE ? undefined : 1 + Math.floor(at / PAGE) });
    document.getElementById(`row-${row}`)?.focus();
  };
  const several = index.candidates.length > 1;
  mount(
    h(".between.row-head",
      h(".row-title", h("button", { id: "back", onclick: back }, "← Rows"), h("h1", index.ids[row])),
      h(".pager", at >= 0 && h("span.muted", `${count(at + 1)} of ${count(rows.length)}`), step(-1, "previous", "Previous"), step(1, "next", "Next"))),
    h(".card.scroller", h("table.sides",
      several && h("thead", h("tr", h("td"), index.candidates.map((name) => h("th", { scope: "col" }, named(name))))),
      h("tbody", inputLines(cases, results)),
      groupBy(results, (one) => one.series.metric).map(([metric, own]) => metricLines(metric, own, row, cases)))));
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

function inputLines(cases, results) {
  if (!cases.some(Boolean)) return h("tr", h("td.muted", { colSpan: cases.length + 1 }, "The results file does not hold this row's text."));
  const plain = cases.every((one) => !one || isPlain(one));
  const resultsOf = (place) => results.filter((one) => one.series.candidate === index.candidates[place]);
  const prompt = ({ turns: [turn] }) => (turn?.user || turn?.media.length ? [turn.user, turn.media] : null);
  const answer = (one, place) => {
    if (!one) return h("span.muted", "This candidate lacks the row.");
    if (!plain) return timeline(one, place, faultsByStep(resultsOf(place)));
    const step = one.turns[0]?.steps[0];
    return said(step?.text, step?.media ?? []);
  };
  return [
    shared("Columns", cases, (one) => (one.columns.length ? one.columns : null),
      (columns) => h("dl.columns", columns.map(([name, value]) => h("div", h("dt", name), h("dd", prose(value)))))),
    shared("Instruction", cases, (one) => one.system, prose),
    shared("Agents", cases, (one) => one.agents, (text) => folded("Configuration", () => code(text))),
    shared("Tools", cases, (one) => one.tools, (text) => folded("Declarations", () => code(text))),
    plain && shared("Prompt", cases, prompt, (parts) => said(...parts)),
    shared("Context", cases, (one) => (one.context?.length ? one.context : null), (passages) => h(".passages", passages.map(prose))),
    shared("Reference", cases, (one) => one.reference, prose),
    sides(plain ? "Response" : "Conversation", cases.map(answer)),
  ];
}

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
  return h("tbody",
    sides([h("strong", breakable(metric)), h(".muted", direction)], each((one) => [scoreCell(one, row), hooks.beside(one)]), "tr.metric-line"),
    [...criteria.values()].map((verdicts) =>
      sides(criterionCell(verdicts.find(Boolean)), verdicts.map((one, place) => one
        && [verdictCell(one, steps(one.steps, place)), hooks.beside(results[place], { criterion: one.criterion })]))),
    sides("Sentences", each(({ sentences }, place) => sentences?.length > 0
      && sentences.map((one) => sentenceCard(one, steps(unique([one.step, ...one.steps ?? []]), place), results[place])))),
    sides("Explanation", each(({ explanation, verdicts }) => explanation && !verdicts.length && prose(explanation))),
    sides("Notes", each(({ notes }) => notes?.length > 0 && notes.map(prose))),
    sides("Judge exchange", each(({ calls, line }) => calls > 0 && folded(plural(calls, "call"), () => exchanges(line)))));
}

function scoreCell({ series, grade, weighted, error, explanation, verdicts }, row) {
  const extras = Object.entries({ weighted, grade }).filter(([, value]) => typeof value === "number");
  return [
    h(".tags", scoreBadge(series, row), changeMark(series, row),
      extras.map(([name, value]) => h("span.muted", `${name} ${value.toFixed(2)}`)),
      explanation && verdicts.length > 0 && folded("Explanation", () => prose(explanation))),
    error && h(".error", prose(error)),
  ];
}

function criterionCell({ criterion, source, weight, mustPass }) {
  const tags = [mustPass && "must pass", weight < 0 && "penalty: met by not doing this", weight !== 1 && `weight ${weight}`].filter(Boolean);
  return [h(".criterion", prose(criterion)), source && h(".muted.source", prose(`“${source}”`)),
    tags.length > 0 && h(".tags", tags.map((tag) => h("span.tag", tag)))];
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
