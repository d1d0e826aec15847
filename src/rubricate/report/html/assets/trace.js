// What a candidate was given and what it did: text, pictures, and an agent's steps.

const LABELS = {
  supported: ["good", "Supported"],
  no_rad: ["plain", "Needs no source"],
  unsupported: ["bad", "Unsupported"],
  contradictory: ["bad", "Contradicted"],
  disputed: ["part", "Disputed"],
};

function labelOf({ label, doubtful }) {
  const [tone, name] = Object.hasOwn(LABELS, label) ? LABELS[label] : ["warn", label ?? "Undecided"];
  return doubtful ? ["warn", `Doubtful: ${name.toLowerCase()}?`] : [tone, name];
}

const STOPS = {
  user_done: ["plain", "The simulated user was done."],
  user_gave_up: ["bad", "The simulated user gave up."],
  max_turns: ["warn", "It reached the limit on turns, and was graded as it stood."],
};

const isFaulty = (sentence) => ["bad", "part"].includes(labelOf(sentence)[0]);
const whatFailed = ({ errorKind }) => ({ app_error: "The app failed", user_error: "The simulated user failed" }[errorKind ?? "app_error"] ?? "No answer");

function attachments(media) {
  return media.map(({ name, stills, why }) => {
    if (!stills) return h(".placeholder", h("strong", name), " is not shown. ", why);
    return h(stills.length > 1 ? ".stills.frames" : ".stills", stills.map(({ label, block: source, type }) =>
      h("figure", h("img", { src: `data:${type};base64,${block(source)}`, alt: `${name} ${label}`.trim() }), h("figcaption", label || name))));
  });
}

/** A prompt and its response, with nothing that calls for a timeline. */
function isPlain({ turns, plan }) {
  const steps = turns[0]?.steps ?? [];
  return !plan && turns.length <= 1 && steps.length <= 1 && !steps[0]?.calls.length && !steps[0]?.reasoning;
}

function said(text, media) {
  if (!text && !media.length) return h("span.muted", "Empty");
  return [text && prose(text), attachments(media)];
}

/** What failed at each step, by the step's number. */
function faultsByStep(results) {
  const faults = results.flatMap(({ verdicts = [], sentences = [] }) => [
    ...verdicts.filter((one) => one.met === false).flatMap((one) => one.steps.map((step) => [step, `Not met: ${one.criterion}`])),
    ...sentences.filter(isFaulty).map((one) => [one.step, `${labelOf(one)[1]}: ${one.sentence}`]),
  ]);
  return new Map(groupBy(faults, ([step]) => step).map(([step, own]) => [step, unique(own.map(([, text]) => text))]));
}

/** The numbers of the steps that a failure cites, or in which a tool failed. */
function failedSteps({ turns }, faults) {
  return turns.flatMap((turn) => turn.steps)
    .flatMap((step, at) => (faults.has(at + 1) || step.calls.some((call) => call.isError) ? [at + 1] : []));
}

/** Why a conversation ended, where that is known. */
function ending(one) {
  const [tone, text] = one.appError ? ["warn", `${whatFailed(one)}.`] : STOPS[one.stopReason] ?? ["plain", one.stopReason];
  return text && h(`span.ending.${tone}`, sign(tone), " ", text);
}

function timeline(one, place, faults) {
  let number = 0;
  const speaker = (at) => (!one.plan || at < one.openingTurn ? "User"
    : at === one.openingTurn ? ["User", h("span.muted", "starting prompt")] : "Simulated user");
  return h("ol.timeline", one.turns.map((turn, at) => [
    (turn.user !== null || turn.media.length > 0) && h("li.user", h(".who", speaker(at)), said(turn.user, turn.media)),
    turn.steps.map((step) => {
      const found = faults.get(++number);
      return h(found ? "li.step.failed" : "li.step", { id: `step-${place}-${number}`, tabIndex: -1 },
        h(".who", `Step ${number}`, step.agent && h("span.muted", step.agent), found && badge("bad", "Cited in a failure")),
        step.reasoning && folded("Reasoning", () => prose(step.reasoning)),
        step.text && prose(step.text),
        attachments(step.media),
        step.calls.map(toolCall),
        found && h("ul.faults", found.map((text) => h("li", text))));
    }),
  ]), ending(one) && h("li.end", h(".who", "End"), ending(one)));
}

function toolCall({ name, arguments: given, result, isError, media }) {
  return h(".call",
    h("pre", h("strong", marked(name)), " ", marked(given)),
    result === null ? h(".muted.result", "The trace holds no result.") : h("pre.result", isError && [badge("bad", "Error"), " "], marked(result)),
    attachments(media));
}

function focusStep() {
  const step = document.getElementById(`step-${state.step}`);
  step?.focus({ preventScroll: true });
  step?.scrollIntoView();
}

function stepLinks(steps, place) {
  const jump = (step) => {
    remember({ ...state, step });
    focusStep();
  };
  return steps.filter(Boolean).map((step) => link(() => jump(`${place}-${step}`), `Step ${step}`));
}
