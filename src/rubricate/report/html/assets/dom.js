// The files of this folder are joined into one module, in the order that page.py lists.

/** h("td.num", {title: "…"}, children…). A string always becomes a text node, so data is never markup. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  if (classes.length) node.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.assign(node.style, value);
    else node[name] = value;
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const unique = (values) => [...new Set(values)];
const named = (candidate) => candidate || "candidate";
const seconds = (time) => (time < 0.001 ? "<1 ms" : time < 0.9995 ? `${Math.round(1000 * time)} ms` : `${time.toFixed(1)} s`);
const percent = (share) => `${100 * Math.min(1, Math.max(0, share))}%`;

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return [...groups];
}

// Each tone has a sign of its own, so that nothing rests on colour.
const SIGNS = { good: "✓", bad: "✕", warn: "?", part: "◐", plain: "–" };

const sign = (tone) => h(`span.sign.${tone}`, { ariaHidden: "true" }, SIGNS[tone]);
const badge = (tone, label) => h(`span.badge.${tone}`, sign(tone), label);
const link = (onclick, ...label) => h("button.link", { type: "button", onclick }, ...label);
const section = (title, ...body) => h("section", h("h2", title), ...body);

/** Its body is made when it is first opened. */
function folded(title, body) {
  const node = h("details", h("summary", title));
  node.addEventListener("toggle", async () => node.append(h(".folded", await body())), { once: true });
  return node;
}

/** Nothing is left out of a long list, but its tail waits behind a button. */
function inBatches(parent, items, size, render, wrap = (button) => button) {
  parent.append(...items.slice(0, size).flatMap(render));
  if (items.length > size) {
    const more = wrap(link(() => {
      more.remove();
      inBatches(parent, items.slice(size), 200, render, wrap);
    }, `Show more (${count(items.length - size)} left)`));
    parent.append(more);
  }
  return parent;
}
