// What is on show. It lives in the address, so that Back works and a row can be linked to.

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let state = readAddress();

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
