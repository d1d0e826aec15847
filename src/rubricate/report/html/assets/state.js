// What is on show. It lives in the address, so that Back works and a row can be linked to.

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let state = readAddress();

/** What the viewer adds to the page. The offline file leaves these as they are. */
const hooks = {
  views: {}, // more views, by name
  beside: (result, part) => null, // what stands by a result's score, or by its {criterion} or {sentence}
  start() {}, // runs once the bar is drawn
};

function go(next, { replace = false } = {}) {
  state = Object.fromEntries(Object.entries(next).filter(([, value]) => value !== undefined && value !== ""));
  // In a notebook's frame, the history is the notebook's.
  if (location.protocol !== "about:") {
    history[replace ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(state)}`);
  }
  return render();
}

const showRows = (filters = {}) => go({ ...filters, view: "rows" });
const showRow = (id, filters = {}) => go({ ...filters, view: "row", id });
