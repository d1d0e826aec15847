// One metric through time. A line joins only runs that measured it the same way.

const COLOURS = 5;

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Round ends that take in all the values. */
function axisFor(values) {
  const [least, most] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const step = 10 ** Math.floor(Math.log10(Math.max(most - least, 0.1)));
  const [low, high] = [Math.floor(least / step + 1e-9), Math.ceil(most / step - 1e-9)];
  const ends = low < high ? [low, high] : low > 0 ? [low - 1, high] : [low, high + 1];
  return ends.map((end) => Number((end * step).toPrecision(10)));
}

/** `runs` are the oldest first. */
function trendCard(metric, runs) {
  const measured = (mean) => mean.metric === metric && mean.plot[0] !== null;
  const own = runs.filter((run) => run.means.some(measured));
  if (!own.length) return null;
  const breaks = [...own.keys()].filter((at) => at > 0 && own[at].yardsticks[metric] !== own[at - 1].yardsticks[metric]);
  // Runs of one candidate each are one line, even if their files had different names.
  const several = own.some((run) => run.means.filter(measured).length > 1);
  const points = own.flatMap((run, at) => run.means.filter(measured).map((mean) => ({ run, at, ...mean })));
  const lines = groupBy(points, (one) => (several ? one.candidate : ""));
  const [low, high] = axisFor(points.flatMap((one) => one.plot).filter((end) => end !== null));
  const x = (at) => (at + 0.5) / own.length;
  const y = (value) => (high - value) / (high - low);
  const path = (some, end) => some.map((one) => `${x(one.at)},${y(one.plot[end] ?? one.plot[0])}`);
  const colour = (place) => `colour-${place % COLOURS}`;

  const drawn = lines.map(([, all], place) => svg("g", { class: colour(place) },
    ...groupBy(all, (one) => breaks.filter((at) => at <= one.at).length).flatMap(([, joined]) => [
      joined.length > 1 ? svg("polygon", { points: [...path(joined, 1), ...path(joined, 2).reverse()].join(" ") })
        : svg("polyline", { class: "whisker", points: [...path(joined, 1), ...path(joined, 2)].join(" ") }),
      svg("polyline", { class: "course", points: path(joined, 0).join(" ") }),
    ])));
  const dot = (place) => (one) => {
    const title = [runName(one.run), several && named(one.candidate), `${one.mean} (${one.interval})`, !one.run.complete && "incomplete"].filter(Boolean).join(" · ");
    // The table below has the same links for the keyboard.
    return h(`a.dot.${colour(place)}${one.run.complete ? "" : ".open"}`,
      { href: runAddress(one.run.id), title, ariaLabel: title, tabIndex: -1, style: { left: percent(x(one.at)), top: percent(y(one.plot[0])) } });
  };
  const latest = ([name, all], place) => h(`span.latest.${colour(place)}`,
    several && h("span.swatch", named(name)), h("strong", all.at(-1).mean), h("span.muted", `${all.at(-1).interval}, ${all.at(-1).rows} rows`));
  return h(".card.trend",
    h(".trend-head", h(".metric", h("strong", metric), h("span.muted", points.at(-1).direction)), h(".tags", lines.map(latest))),
    h(".chart",
      h(".ticks", { ariaHidden: "true" }, h("span", high), h("span", low)),
      h(own.length > 40 ? ".area.dense" : ".area",
        svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, ...drawn),
        breaks.map((at) => h(".break", { title: "The yardstick changed", style: { left: percent(at / own.length) } })),
        lines.map(([, all], place) => all.map(dot(place)))),
      h(".dates", h("span", when(own[0].time)), own.length > 1 && h("span", when(own.at(-1).time)))));
}
