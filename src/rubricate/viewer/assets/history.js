// Every run: the trends, and a table from which to open one or compare two.

const REFRESH_MS = 2000;
const RUNS_SHOWN = 25;

const dateFormat = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", year: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const when = (time) => (Number.isNaN(Date.parse(time)) ? time : dateFormat.format(new Date(time)));
const runName = (run) => `${run.tag ?? run.id}, ${when(run.time)}`;

const ticked = new Set();
let runsShown = RUNS_SHOWN;

async function historyView(isCurrent, mount) {
  const [trouble, body] = [h("div"), h("div")];
  let drawn;
  const refresh = async () => {
    if (!isCurrent()) return;
    try {
      if (!document.hidden || !drawn) {
        const runs = await ask("history");
        trouble.replaceChildren();
        if (drawn !== (drawn = JSON.stringify(runs))) body.replaceChildren(historyBody(runs));
      }
    } catch (error) {
      if (trouble.textContent !== alarm(error.message).textContent) trouble.replaceChildren(alarm(error.message));
    }
    setTimeout(refresh, REFRESH_MS);
  };
  await refresh();
  mount(h("div", pageProblem && alarm("That cannot be shown.", pageProblem), trouble, body));
}

function historyBody(runs) {
  if (!runs.length) return h("p.empty", "No runs are kept here yet. Start one with ", h("code", "rubricate run"), ", and it will appear.");
  const metrics = unique(runs.flatMap((run) => run.means.map((mean) => mean.metric)));
  const trends = metrics.map((metric) => trendCard(metric, runs.toReversed())).filter(Boolean);
  const marks = [
    ["polygon, .whisker", "Shading is the 95% interval."],
    [".dot.open", "A hollow point is an incomplete run."],
    [".break", "A dashed line is a change of yardstick, such as the judge, rubrics or standard: means are not comparable across it."],
  ].filter(([selector]) => trends.some((card) => card.querySelector(selector)));
  const legend = h("p.muted.legend", marks.map(([, meaning]) => meaning).join(" "));
  return h("div", trends.length > 0 && section("Trends", h(".trends", trends), legend), section(plural(runs.length, "run"), runsTable(runs, metrics)));
}

function runsTable(runs, metrics) {
  const pair = () => runs.filter((run) => ticked.has(run.id)).map((run) => run.id);
  const compare = h("button", { onclick: () => location.assign(runAddress(...pair())) }, "Compare");
  const hint = h("span.muted");
  const update = () => {
    compare.disabled = pair().length !== 2;
    hint.textContent = compare.disabled ? "Tick two runs to compare them." : "The older one is the baseline.";
  };
  update();
  const tick = (run) => h("label", h("input", {
    type: "checkbox", checked: ticked.has(run.id), ariaLabel: `Compare ${run.id}`,
    onchange: (event) => update(ticked[event.target.checked ? "add" : "delete"](run.id)),
  }));
  const means = (run, metric) => {
    const own = run.means.filter((mean) => mean.metric === metric);
    return h("td.number", own.length > 0 && h(".side", metric),
      own.map((mean) => h("div", { title: mean.interval }, own.length > 1 && h("span.muted", `${named(mean.candidate)} `),
        mean.mean, h("small.muted", ` ${mean.rows}`))));
  };
  const line = (run) => h("tr",
    h("td.tick", tick(run)),
    h("th", { scope: "row" }, runTitle(run)),
    h("td.outcome", h(".tags", outcomeOf(run))),
    metrics.map((metric) => means(run, metric)),
    h("td.commit", run.commit && h("code", { title: run.commit }, run.commit.slice(0, 8))),
    h("td.number.cost", run.cost ?? h("span.muted", { title: "Unknown" }, "–")));
  const heading = (selector, ...text) => h(selector, { scope: "col" }, text);
  const lines = h("tbody", runs.slice(0, runsShown).map(line));
  const more = runs.length > runsShown && h(".facts", link(() => {
    lines.append(...runs.slice(runsShown).map(line));
    runsShown = Infinity;
    more.remove();
  }, `Show all ${count(runs.length)}`));
  return [
    h(".between", h(".pager", compare, hint), caseForm()),
    h(".card.scroller",
      h("table.runs",
        h("thead", h("tr", h("td"), heading("th", "Run"), heading("th", "Decision"),
          metrics.map((metric) => heading("th.number", breakable(metric))), heading("th", "Commit"), heading("th.number", "Cost"))),
        lines),
      more),
  ];
}

function runTitle(run, place = undefined) {
  return [
    h(".tags", h("a", { href: runAddress(run.id, null, place) }, when(run.time)), run.tag && h("span.tag.run-tag", run.tag)),
    h(".muted.run-id", run.id),
  ];
}

function outcomeOf({ decisions, complete, problem }) {
  if (problem) return h(".error", problem);
  const decided = ({ candidate, decision, reasons }) => h("span", { title: reasons.join("\n") },
    badge(...DECISIONS[decision]), decisions.length > 1 && h("span.muted", ` ${named(candidate)}`));
  return [decisions.map(decided), !complete && badge("warn", "Incomplete"), complete && !decisions.length && h("span.muted", "None asked for")];
}
