// Users' text: which way each paragraph runs, and where a search finds it.

const RIGHT_TO_LEFT = /[\p{Script=Hebrew}\p{Script=Arabic}\p{Script=Syriac}\p{Script=Thaana}\p{Script=Nko}\p{Script=Adlam}]/u;
const LOOK_ALIKES = ["'‘’‚‛ʼ", '"“”„‟«»', "-‐‑‒–—−"];

/** That of most of its words. The browser goes by the first letter, which may be a Latin name's. */
function directionOf(paragraph) {
  const words = paragraph.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  const lead = 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length - words.length;
  return lead > 0 ? "rtl" : lead < 0 ? "ltr" : "auto";
}

/** Finds the phrase in any case, however its spaces, quotes, dashes and accents were typed. */
function patternOf(phrase) {
  const escaped = (text) => [...text].map((character) => `\\u{${character.codePointAt(0).toString(16)}}`).join("");
  const either = (character) => {
    const alike = LOOK_ALIKES.find((group) => group.includes(character));
    return alike ? `[${escaped(alike)}]` : `(?:${unique([character, character.normalize("NFD")]).map(escaped).join("|")})`;
  };
  const words = phrase.normalize().trim().split(/\s+/);
  return new RegExp(`(${words.map((word) => [...word].map(either).join("")).join("\\s+")})`, "iu");
}

const soughtNow = () => (state.q?.trim() ? patternOf(state.q) : null);

/** The text, with what the search found marked. */
function marked(text) {
  const sought = soughtNow();
  return sought ? text.split(sought).map((part, at) => (at % 2 ? h("mark", part) : part)) : text;
}

/** Marked text, in runs of paragraphs that share a direction. */
function directed(text) {
  if (!RIGHT_TO_LEFT.test(text)) return marked(text);
  const runs = [];
  for (const paragraph of text.split(/(?<=\n)/)) {
    const dir = directionOf(paragraph);
    if (runs.at(-1)?.dir === dir) runs.at(-1).text += paragraph;
    else runs.push({ dir, text: paragraph });
  }
  return runs.map((run) => h("span", { dir: run.dir }, marked(run.text)));
}

const prose = (text) => h(".prose", directed(text ?? ""));
const code = (text) => h("pre", marked(text));
