// Joins the viewer to the report.

const withErrors = (show) => (isCurrent, mount) => show(isCurrent, mount).catch((error) => mount(alarm("That cannot be shown.", error.message)));

hooks.beside = labeller;
hooks.views = { history: historyView, case: withErrors(caseView) };
if (served) {
  Object.assign(hooks.views, {
    row: (isCurrent, mount) => labelledRow(isCurrent, mount, state),
    labelling: withErrors(labellingView),
    queue: withErrors(queueView),
    blind: withErrors(blindView),
  });
} else {
  Object.assign(hooks.views, { overview: historyView, rows: historyView, row: historyView });
  if (!state.view) state = { view: "history" };
}

hooks.start = () => {
  const nav = document.querySelector("#bar nav");
  const more = [
    [h("button.tab", { onclick: showLabelling }, "Label"), ["labelling", "queue", "blind"]],
    [h("button.tab", { onclick: () => go({ view: "history" }) }, "History"), ["history", "case"]],
  ].slice(served ? 0 : 1);
  if (!served) {
    nav.replaceChildren();
    document.title = "History · rubricate";
  }
  nav.append(...more.map(([tab]) => tab));
  const which = served && h(".which", "Run ", h("code", served.run), served.baseline && [" against ", h("code", served.baseline)]);
  if (which) view.before(which);
  new MutationObserver(() => {
    for (const [tab, names] of more) tab.ariaCurrent = names.includes(state.view) ? "page" : null;
    if (which) which.hidden = ["history", "case"].includes(state.view);
  }).observe(view, { attributeFilter: ["aria-busy"] });
  document.body.append(notices);
  addEventListener("keydown", onLabelKey);
  addEventListener("focus", reloadLabels);
  addEventListener("popstate", () => view.querySelector(".note:focus")?.blur()); // which saves it
  addEventListener("labelled", () => view.querySelectorAll(".so-far, .outcome-of").forEach((one) => one.update()));
  addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
};
