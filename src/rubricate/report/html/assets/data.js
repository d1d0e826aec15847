// Reading the blocks that the page carries.

const CHUNKS_KEPT = 200;

const STATES = {
  b: { tone: "good", label: "Best score" },
  s: { tone: "part", label: "Short of the best" },
  w: { tone: "bad", label: "Worst score" },
  n: { tone: "bad", label: "No response", worded: true },
  a: { tone: "warn", label: "Abstained", worded: true },
  e: { tone: "warn", label: "Not judged", worded: true },
  m: { tone: "plain", label: "No result", worded: true },
};

const block = (name) => document.getElementById(name).textContent;

function inflate(name) {
  const text = atob(block(name));
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
}

const overview = JSON.parse(await inflate("overview"));

let index;
async function loadIndex() {
  index ??= JSON.parse(await inflate("index"));
}

const chunks = new Map();

/** One result's "details" or "exchanges". */
async function readLine(kind, line) {
  let [low, high] = [0, index.chunks.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (index.chunks[middle] <= line) low = middle;
    else high = middle - 1;
  }
  const name = `${kind}-${low}`;
  if (!chunks.has(name)) {
    if (chunks.size >= CHUNKS_KEPT) chunks.delete(chunks.keys().next().value);
    chunks.set(name, inflate(name).then((text) => text.split("\n")));
  }
  return JSON.parse((await chunks.get(name))[line - index.chunks[low]]);
}

/** A row's results, one for each series, and each candidate's case. */
async function readRow(row) {
  const results = await Promise.all(index.series.map(async (series) => {
    const line = series.lines[row];
    return { series, line, ...(line === null ? {} : await readLine("details", line)) };
  }));
  const cases = index.candidates.map((name) => results.find((one) => one.series.candidate === name && one.case)?.case);
  return { results, cases };
}

const NOT_SEARCHED = new Set(["stills", "label"]);

function holds(value, words) {
  if (typeof value === "string") return value.toLowerCase().includes(words);
  if (typeof value !== "object") return false;
  for (const key in value) if (!NOT_SEARCHED.has(key) && holds(value[key], words)) return true;
  return false;
}

let lastSearch = {};

/** The lines that hold `query`, or null if `carryOn(share done)` called the search off. */
async function search(query, carryOn) {
  const words = query.toLowerCase();
  if (lastSearch.words === words) return lastSearch.lines;
  // Most lines are ruled out before they are parsed.
  const asJson = JSON.stringify(words).slice(1, -1);
  const lines = new Set();
  for (const [chunk, first] of index.chunks.entries()) {
    if (!carryOn(chunk / index.chunks.length)) return null;
    (await inflate(`details-${chunk}`)).split("\n").forEach((text, at) => {
      if (text.toLowerCase().includes(asJson) && holds(JSON.parse(text), words)) lines.add(first + at);
    });
  }
  lastSearch = { words, lines };
  return lines;
}
