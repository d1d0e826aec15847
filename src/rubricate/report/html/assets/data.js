// Reading the blocks that the page carries.

const CHUNKS_KEPT = 150;
const SEARCH_SLICE_MS = 80;

const STATES = {
  b: { tone: "good", label: "Best score" },
  s: { tone: "part", label: "Short of the best" },
  w: { tone: "bad", label: "Worst score" },
  n: { tone: "bad", label: "No response", worded: true },
  a: { tone: "warn", label: "Abstained", worded: true },
  e: { tone: "warn", label: "Not judged", worded: true },
  v: { tone: "plain", label: "Scored" },
  x: { tone: "plain", label: "Not applicable", worded: true },
  m: { tone: "plain", label: "No result", worded: true },
};

const block = (name) => document.getElementById(name).textContent;

function fromBase64(encoded) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(encoded);
  const text = atob(encoded);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

async function inflate(name) {
  const { readable, writable } = new DecompressionStream("gzip");
  const [reader, writer, decoder] = [readable.getReader(), writable.getWriter(), new TextDecoder()];
  writer.write(fromBase64(block(name)));
  writer.close();
  let text = "";
  for (let part; !(part = await reader.read()).done;) text += decoder.decode(part.value, { stream: true });
  return text;
}

const overview = JSON.parse(await inflate("overview"));

/** Settles once the whole file is read. */
const totals = (async () => {
  if (document.readyState === "loading") await new Promise((done) => addEventListener("DOMContentLoaded", done));
  if (!document.getElementById("totals")) throw new Error("the file is cut short");
  return JSON.parse(await inflate("totals"));
})();

let index;
async function loadIndex() {
  await totals;
  index ??= JSON.parse(await inflate("index"));
  index.tries ??= new Map(groupBy(Object.keys(index.cases).map(Number), (row) => index.cases[row]));
}

/** The rows that are tries of the same case, this one among them. */
const triesOf = (row) => index.tries.get(index.cases[row]) ?? [row];
const fallsShort = (series, row) => "swn".includes(series.states[row]);
const latencyOf = (candidate, row) => index.latency.find(([name]) => name === candidate)?.[1][row] ?? null;

const chunks = new Map();

const [DETAILS, EXCHANGES] = [0, 1]; // a result's two lines of JSON

async function readLine(part, line) {
  let [low, high] = [0, index.chunks.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (index.chunks[middle] <= line) low = middle;
    else high = middle - 1;
  }
  const name = `chunk-${low}`;
  if (!chunks.has(name)) {
    if (chunks.size >= CHUNKS_KEPT) chunks.delete(chunks.keys().next().value);
    chunks.set(name, inflate(name).then((text) => text.split("\n")));
  }
  return JSON.parse((await chunks.get(name))[2 * (line - index.chunks[low]) + part]);
}

/** A row's results, one for each series, and each candidate's case. */
async function readRow(row) {
  const results = await Promise.all(index.series.map(async (series) => {
    const line = series.lines[row];
    return { series, line, ...(line === null ? {} : await readLine(DETAILS, line)) };
  }));
  const cases = index.candidates.map((name) => results.find((one) => one.series.candidate === name && one.case)?.case);
  return { results, cases };
}

const NOT_SEARCHED = new Set(["stills", "label", "stopReason", "errorKind"]);

/** The first text in `value` that holds the pattern. */
function hitIn(value, pattern) {
  if (typeof value === "string") return pattern.test(value) ? value : null;
  for (const key in value) {
    const hit = !NOT_SEARCHED.has(key) && hitIn(value[key], pattern);
    if (hit) return hit;
  }
  return null;
}

let lastSearch = {};

/**
 * The lines that hold `query`, each with whether its case does, which the candidate's other metrics share.
 * Null if `carryOn(share done)` called the search off.
 */
async function search(query, carryOn) {
  if (lastSearch.query === query) return lastSearch.lines;
  const pattern = patternOf(query);
  // Most lines are ruled out before they are parsed, by a word that JSON leaves as it is.
  const word = patternOf(query.normalize().split(/[^\p{L}\p{N}]|ʼ/u).reduce((a, b) => (b.length > a.length ? b : a)));
  const lines = new Map();
  let rested = performance.now();
  for (const [chunk, first] of index.chunks.entries()) {
    if (performance.now() - rested > SEARCH_SLICE_MS) {
      await new Promise((done) => setTimeout(done)); // lets the page draw and take keys
      rested = performance.now();
    }
    if (!carryOn(chunk / index.chunks.length)) return null;
    (await inflate(`chunk-${chunk}`)).split("\n").forEach((text, at) => {
      const details = text && at % 2 === DETAILS && word.test(text) && JSON.parse(text);
      if (hitIn(details, pattern)) lines.set(first + at / 2, Boolean(hitIn(details.case, pattern)));
    });
  }
  lastSearch = { query, lines };
  return lines;
}
