// What is on show. It lives in the address, so that Back works and a row can be linked to.

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let state = readAddress();

/** What the viewer adds to the page. The offline file leaves these as they are. */
const hooks = {
  views: {}, // more views, by name
  beside: (result, part) => null, // what stands by a result's score, or by its {criterion} or {sentence}
  start() {}, // runs once the bar is drawn
};

function remember(next, { replace = false } = {}) {
  state = Object.fromEntries(Object.entries(next).filter(([, value]) => value !== undefined && value !== ""));
  // In a notebook's frame, the history is the notebook's.
  if (location.protocol === "about:") return;
  history.scrollRestoration = "manual"; // the browser would scroll before the view is drawn
  history.replaceState({ scrollY }, "");
  history[replace ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(state)}`);
}

function go(next, options) {
  remember(next, options);
  return render();
}

/** Back, Forward, or an address that was typed. A move between the steps of a row leaves it as it is. */
async function followAddress() {
  const [before, scrolled] = [state, history.state?.scrollY];
  state = readAddress();
  const apartFromStep = (one) => JSON.stringify({ ...one, step: undefined });
  if (apartFromStep(before) === apartFromStep(state)) focusStep();
  else await render();
  if (scrolled !== undefined) scrollTo(0, scrolled);
}

const showRows = (filters = {}) => go({ ...filters, view: "rows" });
const showRow = (id, filters = {}) => go({ ...filters, view: "row", id });
