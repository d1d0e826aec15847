// One case through time.

const showCase = (id) => go({ view: "case", id });

function caseForm() {
  const input = h("input", { placeholder: "A row's id", ariaLabel: "A row's id", required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    showCase(input.value);
  };
  return h("form.pager", { onsubmit }, input, h("button", "Follow it"));
}

async function caseView(isCurrent, mount) {
  mount(h("p.empty", "Looking through the runs…"));
  const id = state.id ?? "";
  const all = await ask("case", { id });
  const runs = all.filter((run) => run.results.length);
  const unread = all.filter((run) => run.problem);
  const texts = (run, field) => JSON.stringify(unique(run?.results.map((one) => one[field]) ?? []));
  const answersOf = (run) => groupBy(run?.results ?? [], (one) => JSON.stringify([one.candidate, one.attempt])).map(([, own]) => own);
  const responses = (run) => JSON.stringify(answersOf(run).map(([one], _, all) => [all.length > 1 && [one.candidate, one.attempt], one.response]));
  const score = (one, run, before) => h("span.case-score",
    scoreBadge({ states: [one.state], values: [one.value] }, 0), one.metric,
    before?.yardsticks[one.metric] && before.yardsticks[one.metric] !== run.yardsticks[one.metric] && h("span.tag", "new yardstick"));
  const line = (run) => {
    const before = runs[runs.indexOf(run) + 1];
    const answers = answersOf(run);
    const same = responses(run) === responses(runs[runs.indexOf(run) - 1]);
    const prompt = texts(run, "prompt") !== texts(runs[0], "prompt") && run.results[0].prompt;
    const answer = (own) => {
      const { candidate, attempt, response } = own[0];
      const text = () => (response === null ? h("span.muted", "The results do not hold its text.") : said(response, []));
      return h(".reply",
        h(".tags", answers.length > 1 && h("strong", named(candidate), attempt && `, try ${attempt}`), own.map((one) => score(one, run, before))),
        same ? folded("The same response as above", text) : text());
    };
    return h(".line.moment",
      h("div", runTitle(run, { view: "row", id: run.results[0].id })),
      h("div", prompt && h("blockquote", h(".caption", "Its prompt then"), prose(prompt)), answers.map(answer)));
  };
  mount(h("div",
    h(".between.row-head",
      h(".row-title", h("button", { onclick: () => go({ view: "history" }) }, "← History"), h("h1", id)),
      h("span.muted", `In ${count(runs.length)} of ${plural(all.length, "run")}`)),
    unread.length > 0 && alarm(`${plural(unread.length, "run")} could not be read.`, ...unread.slice(0, 3).map((run) => run.problem)),
    runs.length ? h(".card",
      runs[0].results[0].prompt && h(".line.moment.head", h("div", "Prompt"), prose(runs[0].results[0].prompt)),
      inBatches(h("div"), runs, RUNS_SHOWN, line, (more) => h(".line", more))) : h("p.empty", "No run has a row with this id.")));
}
