// Labelling in earnest: agreement so far, the queue, and blind labels on random rows.

const KEYS = [["a", "agree"], ["d", "disagree"], ["e", "note"], ["u", "undo"], ["n b", "next or previous verdict"], ["j k", "next or previous row"]];

const keysLine = (keys) => h("p.muted.keys", keys.map(([names, meaning]) => h("span", names.split(" ").map((name) => h("kbd", name)), meaning)));
const sameSeries = (a, b) => a.metric === b.metric && a.candidate === b.candidate;
const seriesName = ({ metric, candidate }) => [metric, allCandidates.length > 1 && h("span.muted", ` ${named(candidate)}`)];
const showLabelling = () => go({ view: "labelling" });

function keyed(key, button) {
  button.dataset.key = key;
  return button;
}

/** The report's own view of a row, with the keys on the score of `series`. */
async function labelledRow(isCurrent, mount, series, head = undefined, shows = undefined) {
  rowsAsked.clear();
  await loadLabels(state.id ?? "");
  await rowView(isCurrent, mount, shows);
  if (!isCurrent() || !view.querySelector(".row-head")) return;
  const { id } = state;
  const scores = [...view.querySelectorAll(".labeller.whole:not([hidden])")];
  const wanted = scores.filter(({ target }) => ["metric", "candidate"].every((name) => !series[name] || series[name] === target[name]));
  // Of a metric's candidates, the last is the one under test.
  pointAt(wanted.findLast(({ target }) => target.metric === wanted[0].target.metric) ?? scores[0]);
  if (head) view.querySelector(".row-head").replaceWith(head);
  view.querySelector(".row-title")?.append(link(() => showCase(id), "Through time"));
  if (scores.length) view.append(keysLine(KEYS));
}

let counting = Promise.resolve();
let nextCount;

/** Counting reads the whole run, so one count goes at a time, and those asked for meanwhile share the next. */
function countAgreement() {
  nextCount ??= counting = counting.then(() => {
    nextCount = undefined;
    return ask("agreement").catch(() => null); // the line is left empty; a failed save has a notice of its own
  });
  return nextCount;
}

function stepsHead(title, series, remark, ...buttons) {
  const tally = h("span.muted.so-far");
  tally.update = async () => {
    const one = (await countAgreement())?.find((each) => sameSeries(each, series));
    const sum = (suffix) => ["blind", "chosen"].reduce((total, kind) => total + (one?.[kind + suffix] ?? 0), 0);
    tally.textContent = sum("") ? `You agree on ${count(sum("_agreed"))} of ${plural(sum(""), "row")}` : "";
  };
  tally.update();
  return h("div",
    h(".between.row-head",
      h(".row-title", keyed("Escape", h("button", { onclick: showLabelling }, "← Label")), h("h1", title)),
      h(".pager", buttons)),
    h(".task", h("p", h("strong", seriesName(series)), " ", remark), tally));
}

let queue = [];

async function labellingView(isCurrent, mount) {
  mount(h("p.empty", "Reading the labels…"));
  await requests;
  const [agreement, rows] = await Promise.all([ask("progress"), ask("queue"), loadIndex()]);
  if (!isCurrent()) return;
  queue = rows;
  draws.clear();
  const prompts = await Promise.all(queue.map(async (one) => {
    const known = (await readRow(index.ids.indexOf(one.id))).cases[index.candidates.indexOf(one.candidate)];
    return known?.turns[known.answerTurn]?.user?.slice(0, SNIPPET);
  }));
  // The reasons would give away verdicts to someone who is about to label blind.
  const entry = (one, at) => h(".line.queued",
    h(".id", link(() => showQueued(at), one.id)), h(".snippet", { dir: "auto" }, prompts[at]), h("div", seriesName(one)));
  mount(h("div",
    agreement.notes.length > 0 && alarm(...agreement.notes),
    agreement.series.length === 0 ? h("p.empty", "Nothing here can be labelled. A label needs the response's text, and a metric with a scale.") : [
      section("Agreement so far", agreement.series.map(agreementCard)),
      section("Most worth labelling",
        h(".between", h("span.muted", "These teach the judge most. They are chosen, so their labels do not correct a mean."),
          queue.length > 0 && h("button.primary", { onclick: () => showQueued(0) }, "Start the queue")),
        h(".card", queue.length ? queue.map(entry) : h("p.empty", "No row that a judge graded is left to label."))),
    ],
    h("p.muted.usage", "Labels are saved at once in ", h("code", agreement.file), ". ", h("code", "rubricate learn"), " turns them into a standard for the judge.")));
}

function agreementCard(one) {
  const figure = (title, value, remark) => h(".stat", h(".caption", title), h(value ? "strong" : "strong.muted", value || "–"), h(".muted", remark));
  const agreed = (kind, title) => figure(title, one[kind] && `${Math.round(100 * one[`${kind}_agreed`] / one[kind])}%`,
    one[kind] ? `${count(one[`${kind}_agreed`])} of ${count(one[kind])} agree` : "No labels yet");
  const remarks = one.warnings ?? (one.learned ? [`Left out ${plural(one.learned, "labelled row")} that the standard learned from.`] : []);
  return h(".card",
    h(".line.head.agreement", h("strong", seriesName(one)),
      h("button", { onclick: () => go({ view: "blind", metric: one.metric, candidate: one.candidate }) }, "Label blind")),
    h(".stats",
      agreed("chosen", "Rows that you chose"), agreed("parts", "Criteria and sentences"), agreed("blind", "Random rows, blind"),
      figure(`Corrected ${one.figure ?? "mean"}`, one.corrected,
        one.corrected ? `${one.interval}; the judge's is ${one.judged}` : one.blind ? "Withheld" : "Needs blind labels")),
    remarks.length > 0 && h(".facts", remarks.join(" ")));
}

const showQueued = (at) => go({ view: "queue", id: queue[at].id, metric: queue[at].metric, candidate: queue[at].candidate });

async function queueView(isCurrent, mount) {
  const series = { metric: state.metric, candidate: state.candidate ?? "" };
  if (!queue.length) queue = await ask("queue");
  const at = queue.findIndex((one) => one.id === state.id && sameSeries(one, series));
  const last = at + 1 >= queue.length;
  await labelledRow(isCurrent, mount, series, stepsHead(state.id, series, queue[at]?.reason,
    at >= 0 && h("span.muted", `${at + 1} of ${queue.length}`),
    keyed("k", h("button", { disabled: at < 1, onclick: () => showQueued(at - 1) }, "Previous")),
    keyed("j", h("button", { onclick: () => (last ? showLabelling() : showQueued(at + 1)) }, last ? "Finish" : "Next"))));
}

const draws = new Map(); // by series: the rows yet to be labelled blind, in their random order

/** Without an id it asks about the next row drawn. With one, that row is labelled, and the judge's verdict is shown. */
async function blindView(isCurrent, mount) {
  const series = { metric: state.metric, candidate: state.candidate ?? "" };
  const next = () => go({ view: "blind", ...series }, { replace: true });
  const subjectOf = (id) => subjects.get(targetKey({ id, ...series }));
  if (state.id) {
    const outcome = h("span.outcome-of");
    const { id } = state;
    outcome.update = () => {
      const { label, agrees } = subjectOf(id) ?? {};
      const [tone, words] = { true: ["good", "The judge agrees"], false: ["bad", "The judge disagrees"] }[agrees] ?? ["plain", "The judge gave no verdict"];
      outcome.replaceChildren(h("span", label ? [`You said ${label.label}. `, badge(tone, words)] : "It has no label."));
    };
    const head = stepsHead(id, series, outcome, keyed("j", h("button.primary", { onclick: next }, "Next", keyHint("j"))));
    // The row's other verdicts stay hidden, since they may be labelled blind later.
    await labelledRow(isCurrent, mount, series, head, (one) => sameSeries(one, series));
    return outcome.update();
  }

  await loadIndex();
  const key = targetKey(series);
  if (!draws.has(key)) draws.set(key, await ask("draw", series));
  let id;
  for (const name of draws.get(key)) {
    if (!subjectOf(name)?.label?.blind) await inTurn(() => exchangeLabels(name));
    if (subjectOf(name).label?.blind) continue;
    id = name;
    break;
  }
  if (id === undefined) return mount(stepsHead("All done", series, "Every row has a blind label."));

  const { results, cases } = await readRow(index.ids.indexOf(id));
  const criteria = unique(results.find((one) => sameSeries(one.series, series)).verdicts.map((one) => `${one.weight < 0 ? "Does not do this: " : ""}${one.criterion}`)).sort();
  const answer = (label, words, hint) => keyed(hint, h(`button.${label}`, {
    async onclick() {
      const buttons = [...this.parentNode.querySelectorAll("button")];
      for (const button of buttons) button.disabled = true;
      if (await saveLabel({ id, ...series }, { label, blind: true }) && isCurrent()) go({ view: "blind", ...series, id }, { replace: true });
      for (const button of buttons) button.disabled = false;
    },
  }, words, keyHint(hint)));
  mount(
    stepsHead(id, series, "A row drawn at random. What the judge said is hidden until you answer."),
    h(".card.scroller.unseen", h("table.sides", h("tbody",
      inputLines([cases[index.candidates.indexOf(series.candidate)]], [], -1),
      criteria.length > 0 && sides("Criteria", [h("ul.notes", criteria.map((one) => h("li", prose(one))))])))),
    h(".question", h("span", "Is this response good enough on ", h("strong", series.metric), "?"),
      h(".tags", answer("pass", "Pass", "p"), answer("fail", "Fail", "f"))));
}
