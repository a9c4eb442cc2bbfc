// Search: whole words, whatever their case and accents; "a phrase"; and evac* for a word's start.

const ACCENTS = /[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\u00ad\u200b-\u200f\ufe0f]/g;
const LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };  // that Unicode does not take apart
const SPECIAL = new RegExp(`[${Object.keys(LETTERS).join("")}]`, "g");
// Scripts that put no space around a word or before its ending. A match may start and end anywhere in them.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"].map((name) => `\\p{sc=${name}}`).join("") + "ー";
const WORD = "\\p{L}\\p{N}\\p{M}";
const IN_WORD = `(?![${UNSPACED}])[${WORD}]`;
const [WORDS, SPACED] = [new RegExp(`[${WORD}]+`, "gu"), new RegExp(IN_WORD, "u")];
const BETWEEN_POSTS = "\0";

function folded(text) {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  return text.normalize("NFKD").toLowerCase().replace(ACCENTS, "").replace(SPECIAL, (letter) => LETTERS[letter]).normalize("NFC");
}

// For each term, a pattern over folded text, and a piece of it that is much quicker to look for.
function termsOf(query) {
  return [...folded(query).matchAll(/["“”]([^"“”]*)["“”]?|[^\s"“”]+/g)].flatMap(([bare, quoted]) => {
    const term = (quoted ?? bare).trim(), words = term.match(WORDS);
    if (!term) return [];
    if (!words) return { piece: term, pattern: new RegExp(term.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "gu") };  // an emoji, say
    const before = SPACED.test([...words[0]][0]) ? `(?<!${IN_WORD})` : "";
    const after = term.endsWith("*") ? `(?:${IN_WORD})*` : SPACED.test([...words.at(-1)].at(-1)) ? `(?!${IN_WORD})` : "";
    return {
      piece: words.reduce((a, b) => (b.length > a.length ? b : a)),
      pattern: new RegExp(before + words.join(`[^${WORD}\\0]+`) + after, "gu"),
    };
  });
}

const searchable = (thread, texts) => [thread.id, thread.event ?? "", ...texts].map(folded).join(BETWEEN_POSTS);
const hasAll = (text, terms) => terms.every(({ piece }) => text.includes(piece)) && terms.every(({ pattern }) => text.search(pattern) >= 0);

// Where the terms stand in the text as it was written, for `withRanges`.
function matchesIn(text, terms) {
  if (!terms.length) return [];
  let plain = "";
  const origins = [];  // for each unit of `plain`, the letter that it came from, with its marks
  for (const letter of text.matchAll(/\P{M}[\p{M}\u1160-\u11ff\uff9e\uff9f]*|\p{M}+/gu)) {
    plain += folded(letter[0]);
    while (origins.length < plain.length) origins.push(letter);
  }
  return terms.flatMap(({ pattern }) => [...plain.matchAll(pattern)]).map((match) => {
    const last = origins[match.index + match[0].length - 1];
    return { start: origins[match.index].index, end: last.index + last[0].length, tag: "mark" };
  });
}

const highlighted = (text, more = []) => withRanges(text, [...matchesIn(text, list.terms), ...more]);
