// The bar, the keys, and the choice of view.

const THEME_KEY = "rubricate-theme";

const view = document.getElementById("view");
const [rowCount, judgeNames] = [h("span.muted", "…"), h("span.muted.judges")];
const tabs = [
  h("button.tab", { onclick: () => go({}) }, "Overview"),
  h("button.tab", { onclick: () => showRows(filtersNow()) }, "Rows ", rowCount),
];

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, root.dataset.theme));
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // a sandboxed frame has none
  }
}

let renders = 0;
let shown;

async function render() {
  const number = ++renders;
  const isCurrent = () => number === renders;
  const focused = document.activeElement?.id;
  const views = { rows: rowsView, row: rowView, ...hooks.views };
  const name = Object.hasOwn(views, state.view) ? state.view : "overview";
  const mount = (...nodes) => {
    if (!isCurrent() || view.firstChild === nodes[0]) return;
    view.className = name;
    view.replaceChildren(...nodes);
    if (shown && shown !== name) view.focus({ preventScroll: true });
    shown = name;
    scrollTo(0, 0);
  };
  tabs.forEach((tab, at) => (tab.ariaCurrent = [["overview"], ["rows", "row"]][at].includes(name) ? "page" : null));
  view.ariaBusy = "true";
  if (name === "overview") {
    mount(h("div", overviewView()));
  } else {
    if (!index) mount(h("p.empty", "Loading the rows…"));
    await views[name](isCurrent, mount).catch((error) => mount(complain(error)));
  }
  if (!isCurrent()) return;
  view.ariaBusy = "false";
  // A button that was drawn anew keeps the focus.
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  const by = { j: 1, k: -1 }[event.key];
  if (event.key === "/") {
    event.preventDefault();
    if (state.view !== "rows") await showRows(filtersNow());
    panel?.toolbar.firstChild.focus();
  } else if (state.view === "row") {
    document.getElementById({ j: "next", k: "previous", "]": "next-try", "[": "previous-try", f: "first-failed-step", Escape: "back" }[event.key])?.click();
  } else if (state.view === "rows" && by) {
    await moveInTable(by);
  }
}

const complain = (error) => h(".warning", { role: "alert" }, `The rows cannot be shown: ${error.message}.`);

totals.then(({ rows, judges }) => {
  rowCount.textContent = count(rows);
  judgeNames.textContent = judges.length ? `Judged by ${judges.join(", ")}` : "";
}, () => rowCount.remove());
document.getElementById("bar").append(h(".bar-inner",
  h("span.brand", "rubricate"),
  h("nav", tabs),
  judgeNames,
  h("button.theme", { onclick: switchTheme, ariaLabel: "Switch between light and dark", title: "Light or dark" }, "◐")));
document.title = `${allCandidates.map(named).join(", ")} · rubricate`;
addEventListener("keydown", onKey);
addEventListener("popstate", followAddress);
document.documentElement.dataset.theme = withStorage((storage) => storage.getItem(THEME_KEY)) ?? "";
hooks.start();
render();
