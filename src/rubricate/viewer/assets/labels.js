// The control by each score, criterion and sentence, and saving what is said with it.
// A target names one of them: {id, metric, candidate, criterion, sentence}.

const targetKey = ({ id, metric, candidate, criterion, sentence }) => JSON.stringify([id, metric, candidate, criterion ?? null, sentence ?? null]);

const subjects = new Map(); // by target: what the judge said, and the label, as the server last gave them
const rowsAsked = new Map();
const undoable = [];
const unsaved = new Map(); // by target: a save that failed, with its notice
const [unreadable, failures, lastSaved] = [h("div"), h("div"), h(".saved", { role: "status" })];
const notices = h(".notices", unreadable, failures, lastSaved);
const controls = () => [...document.querySelectorAll(".labeller")];

let requests = Promise.resolve();
let saving = 0;

/** One request for labels at a time, so that none overtakes another. */
function inTurn(request) {
  const done = requests.then(request);
  requests = done.catch(() => {});
  return done;
}

async function exchangeLabels(id, change) {
  for (const one of await ask("labels", { id }, change)) subjects.set(targetKey({ id, ...one }), one);
  for (const control of controls()) control.update();
}

function loadLabels(id) {
  if (!rowsAsked.has(id)) {
    rowsAsked.set(id, inTurn(() => exchangeLabels(id)).then(() => unreadable.replaceChildren(), (error) => {
      rowsAsked.delete(id);
      unreadable.replaceChildren(alarm("The labels cannot be read.", error.message));
    }));
  }
  return rowsAsked.get(id);
}

/** `change` has those of label, note and blind that are new. Resolves to whether it was saved. */
function saveLabel(target, change, { isUndo = false } = {}) {
  const key = targetKey(target);
  saving++;
  return inTurn(async () => {
    const before = subjects.get(key).label;
    const fields = { label: before?.label ?? null, note: before?.note, ...unsaved.get(key)?.fields, ...change };
    const send = (more) => exchangeLabels(target.id, { ...target, ...more, replaces: subjects.get(key).label?.time });
    discard(key);
    try {
      // A label stays blind when it is corrected, so one that was not blind before has to be taken back first.
      if (isUndo && before?.blind && fields.label !== null && !fields.blind) await send({ label: null });
      await send(fields);
    } catch (error) {
      noteFailure(target, fields, error, () => saveLabel(target, fields, { isUndo }));
      await exchangeLabels(target.id).catch(() => {}); // the notice already says what is wrong
      return false;
    }
    if (!isUndo) undoable.push([target, { label: before?.label ?? null, note: before?.note, blind: before?.blind }]);
    lastSaved.replaceChildren(h("span", sign("good"), ` ${isUndo ? "Undone" : "Saved"}: ${describe(target, fields)}`));
    if (undoable.length) lastSaved.append(h("button", { onclick: undo }, "Undo", keyHint("u")));
    dispatchEvent(new Event("labelled"));
    return true;
  }).finally(() => saving--);
}

function describe({ id, criterion, sentence }, { label }) {
  return `${id}${criterion ? ", a criterion" : sentence ? ", a sentence" : ""}, ${label ?? "no label"}`;
}

function discard(key) {
  unsaved.get(key)?.notice.remove();
  unsaved.delete(key);
}

function noteFailure(target, fields, error, retry) {
  const key = targetKey(target);
  const notice = alarm(`Not saved: ${describe(target, fields)}`, error.message, fields.note && `Your note: ${fields.note}`,
    h("span.tags", h("button", { onclick: retry }, "Try again"), h("button", { onclick: () => discard(key) }, "Discard")));
  notice.classList.add("unsaved");
  unsaved.set(key, { fields, notice });
  failures.append(notice);
  lastSaved.replaceChildren();
}

async function undo() {
  await requests;
  const [target, before] = undoable.pop() ?? [];
  if (target) await saveLabel(target, before, { isUndo: true });
}

const keyHint = (key) => h("kbd", { ariaHidden: "true" }, key);
const verdictOf = (passed) => (passed ? "pass" : "fail");

function labeller({ id, series: { metric, candidate } }, part = undefined) {
  if (id === undefined) return null;
  const target = { id, metric, candidate, ...part };
  const subject = () => subjects.get(targetKey(target));
  // Where the judge gave no verdict there is nothing to agree with, so the buttons say pass and fail.
  const meaning = (agrees) => verdictOf(agrees === (subject().passed ?? true));
  const give = (label) => saveLabel(target, { label });
  const choice = (agrees) => h(agrees ? "button.agree" : "button.disagree",
    { type: "button", onclick: () => give(subject().label?.label === meaning(agrees) ? null : meaning(agrees)) });
  const [yes, no, said] = [choice(true), choice(false), h("span.muted.said")];
  let editing = false;
  const saveNote = () => {
    if (editing) saveLabel(target, { note: note.value });
    editing = false;
  };
  const note = h("input.note", {
    placeholder: "Why? (optional)", ariaLabel: "Note", dir: "auto",
    oninput: () => (editing = true),
    onblur: saveNote,
    onkeydown(event) {
      if (["Enter", "Escape"].includes(event.key) && !event.isComposing) note.blur();
    },
  });
  const node = h(part ? ".labeller" : ".labeller.whole", { role: "group", ariaLabel: "Your label" }, yes, no, said, note);
  node.addEventListener("focusin", () => pointAt(node));
  node.addEventListener("pointerdown", () => pointAt(node));
  node.target = target;
  node.isEditing = () => editing;
  node.update = () => {
    node.hidden = !subject();
    if (node.hidden) return;
    const { passed, label } = subject();
    const [agree, disagree] = passed === null ? ["Pass", "Fail"] : ["Agree", "Disagree"];
    for (const [button, words, agrees] of [[yes, agree, true], [no, disagree, false]]) {
      if (button.firstChild?.data !== words) button.replaceChildren(words, keyHint(agrees ? "a" : "d"));
      button.ariaPressed = String(label?.label === meaning(agrees));
      button.title = `Label it ${meaning(agrees)}`;
    }
    said.textContent = label ? `You: ${label.label}${label.blind ? ", blind" : ""}` : "";
    note.hidden = !label && document.activeElement !== note;
    if (!editing) note.value = label?.note ?? "";
  };
  node.onKey = async (key) => {
    await loadLabels(id);
    if (!subject()) return;
    if (key === "e") {
      if (subject().label || saving) Object.assign(note, { hidden: false }).focus();
    } else {
      give(meaning(key === "a"));
    }
  };
  node.update();
  loadLabels(id);
  return node;
}

/** The keys act on one control, which is marked. */
function pointAt(control) {
  for (const one of controls()) one.classList.toggle("current", one === control);
}

function onLabelKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, select, textarea")) return;
  // While the next row loads, the controls on show are still the last row's.
  if (view.ariaBusy === "true") return;
  const current = view.querySelector(".labeller.current");
  const by = { n: 1, b: -1 }[event.key];
  const button = view.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (button) {
    button.click();
  } else if (event.key === "u") {
    undo();
  } else if (by) {
    const visible = controls().filter((one) => one.checkVisibility());
    const next = visible[Math.max(0, visible.indexOf(current) + by)];
    if (next) pointAt(next);
    next?.scrollIntoView({ block: "center" });
  } else if (current && ["a", "d", "e"].includes(event.key)) {
    event.preventDefault();
    current.onKey(event.key);
  }
}

/** Another tab may have labelled since. */
function reloadLabels() {
  rowsAsked.clear();
  unique(controls().map((one) => one.target.id)).forEach(loadLabels);
}

const hasUnsavedWork = () => saving > 0 || unsaved.size > 0 || controls().some((one) => one.isEditing());
