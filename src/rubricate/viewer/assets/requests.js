// The files of this folder join the report's module, in the order that page.py lists. This one talks to the server.

/** `served` names the results on show. The home page has none, and may have the reason that a run could not be shown. */
const { shown: served, problem: pageProblem } = JSON.parse(await inflate("extension"));

const WAIT_MS = 120_000;

const asQuery = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== null && value !== undefined));

/** With a body it is a POST. It throws an error whose message is fit to show. */
async function ask(name, fields = {}, body = undefined) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), keepalive: !body.note };
  let response, answer;
  try {
    response = await fetch(`${name}?${asQuery({ ...served, ...fields })}`, { ...post, signal: AbortSignal.timeout(WAIT_MS) });
    answer = await response.json();
  } catch {
    throw new Error("The viewer does not answer. Is it still running?");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const runAddress = (run, baseline, place) => `?${asQuery({ run, baseline })}${place ? `#${asQuery(place)}` : ""}`;

const alarm = (...lines) => warning(lines.map((line) => h("p", line)));
