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

function attachments(media) {
  return media.map(({ name, stills, why }) => {
    if (!stills) return h(".placeholder", h("strong", name), " is not shown. ", why);
    return h(stills.length > 1 ? ".stills.frames" : ".stills", stills.map(({ label, block: source, type }) =>
      h("figure", h("img", { src: `data:${type};base64,${block(source)}`, alt: `${name} ${label}`.trim() }), h("figcaption", label || name))));
  });
}

/** A prompt and its response, with nothing that calls for a timeline. */
function isPlain({ turns }) {
  const steps = turns[0]?.steps ?? [];
  return turns.length <= 1 && steps.length <= 1 && !steps[0]?.calls.length && !steps[0]?.reasoning;
}

function said(text, media) {
  if (!text && !media.length) return h("span.muted", "Empty");
  return [text && prose(text), attachments(media)];
}

/** What failed at each step, by the step's number. */
function faultsByStep(results) {
  const faults = results.flatMap(({ verdicts = [], sentences = [] }) => [
    ...verdicts.filter((one) => one.met === false).flatMap((one) => one.steps.map((step) => [step, `Not met: ${one.criterion}`])),
    ...sentences.filter((one) => ["bad", "part"].includes(labelOf(one)[0])).map((one) => [one.step, `${labelOf(one)[1]}: ${one.sentence}`]),
  ]);
  return new Map(groupBy(faults, ([step]) => step).map(([step, own]) => [step, unique(own.map(([, text]) => text))]));
}

function timeline({ turns }, place, faults) {
  let number = 0;
  return h("ol.timeline", turns.map((turn) => [
    (turn.user !== null || turn.media.length > 0) && h("li.user", h(".who", "User"), said(turn.user, turn.media)),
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
  ]));
}

function toolCall({ name, arguments: given, result, isError, media }) {
  return h(".call",
    h("pre", h("strong", name), " ", given),
    result === null ? h(".muted.result", "The trace holds no result.") : h("pre.result", isError && [badge("bad", "Error"), " "], result),
    attachments(media));
}

function stepLinks(steps, place) {
  return steps.filter(Boolean).map((step) => link(() => document.getElementById(`step-${place}-${step}`)?.focus(), `Step ${step}`));
}
