// Aggregation and search. A scope has a subject and a group, each [facetIndex, code, isTextShare]
// or null, and a period, [firstIndex, lastIndex, name] or null. The arithmetic matches
// aggregation.py.
"use strict";

const readJson = (id) => JSON.parse(document.getElementById(id).textContent);
const data = readJson("data");
const labels = data.labels.map(([name, tone, word]) => ({ name, tone, word }));
const labelCodes = unpackCodes(data.labelCodes);
const textCodes = unpackCodes(data.textCodes);
const respondentCodes = data.respondentCodes && unpackCodes(data.respondentCodes);
const timeline = data.timeline && { ...data.timeline, codes: unpackCodes(data.timeline.codes) };
const facets = data.facets.map((facet) => ({
  ...facet,
  codes: unpackCodes(facet.codes),
  isGroup: facet.kind === "group" || facet.kind === "text column",
  isTextShare: ["topic", "reason", "cluster"].includes(facet.kind),
}));
const groupings = facets.filter((facet) => facet.byText);
const quotes = readJson("quoted").map(([opinion, parts, direction, location, confidence, day]) => ({
  opinion,
  parts,
  direction,
  location,
  confidence,
  day,
}));
const FULL_SCOPE = { subject: null, group: null, period: null };

function unpackCodes([width, text]) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new { 1: Int8Array, 2: Int16Array, 4: Int32Array }[width](bytes.buffer);
}

const getValueName = ([facet, code]) => facets[facet].names[code];
const hasTextShare = ({ subject }) =>
  subject !== null && (subject[2] || facets[subject[0]].isTextShare);

const getRespondent = (text) => (respondentCodes ? respondentCodes[text] : text);
const textsByValue = new Map();

// A group with one code per opinion, such as a target, has the texts with such an opinion.
function isTextInGroup([facetIndex, code], text) {
  const { byText, codes } = facets[facetIndex];
  if (byText) return codes[text] === code;
  const key = code * facets.length + facetIndex;
  if (!textsByValue.has(key)) {
    textsByValue.set(key, new Set(textCodes.filter((_, opinion) => codes[opinion] === code)));
  }
  return textsByValue.get(key).has(text);
}

function hasText({ group, period }, text) {
  return (
    (!group || isTextInGroup(group, text)) &&
    (!period || (timeline.codes[text] >= period[0] && timeline.codes[text] <= period[1]))
  );
}

function hasOpinion(scope, opinion) {
  const matches = (value) =>
    !value || facets[value[0]].byText || facets[value[0]].codes[opinion] === value[1];
  return matches(scope.subject) && matches(scope.group) && hasText(scope, textCodes[opinion]);
}

// Returns a statistic of `scope` for each distinct value in `codes`, which has one entry per text
// if `byText` is true, and otherwise one per opinion. Without `codes`, returns a single statistic.
function splitScope(scope, { codes, byText = true, isGroup = true, isTextShare } = {}) {
  const parts = new Map();
  const populations = new Map();
  for (let opinion = 0; opinion < labelCodes.length; opinion++) {
    if (!hasOpinion(scope, opinion)) continue;
    const text = textCodes[opinion];
    const part = getPart(codes ? codes[byText ? text : opinion] : 0);
    part.counts[labelCodes[opinion]]++;
    part.texts.add(getRespondent(text));
    if (labelCodes[opinion] === 0) part.focusTexts.add(getRespondent(text));
  }
  if (isGroup) isTextShare = hasTextShare(scope);
  const isOpinionGroup = isGroup && !byText;
  const count = isOpinionGroup ? labelCodes.length : data.textCount;
  for (let index = 0; isTextShare && index < count; index++) {
    const text = isOpinionGroup ? textCodes[index] : index;
    if (!hasText(scope, text)) continue;
    const code = codes && isGroup ? codes[index] : 0;
    if (!populations.has(code)) populations.set(code, new Set());
    populations.get(code).add(getRespondent(text));
    if (isGroup) getPart(code);
  }
  parts.delete(-1);
  return [...parts].map(([code, { counts, texts, focusTexts }]) => {
    const total = counts.reduce((sum, count) => sum + count);
    const denominator = isTextShare ? populations.get(isGroup ? code : 0).size : total;
    const numerator = isTextShare ? focusTexts.size : counts[0];
    const interval = computeWilsonInterval(
      numerator / denominator,
      isTextShare ? denominator : texts.size,
    );
    return {
      code,
      counts,
      total,
      numerator,
      denominator,
      share: numerator / denominator,
      ...interval,
    };
  });

  function getPart(code) {
    if (!parts.has(code)) {
      parts.set(code, { counts: labels.map(() => 0), texts: new Set(), focusTexts: new Set() });
    }
    return parts.get(code);
  }
}

function computeWilsonInterval(share, sampleSize) {
  const zSquaredOverN = 1.959964 ** 2 / sampleSize;
  const center = (share + zSquaredOverN / 2) / (1 + zSquaredOverN);
  const margin =
    Math.sqrt(zSquaredOverN * share * (1 - share) + zSquaredOverN ** 2 / 4) / (1 + zSquaredOverN);
  return { low: Math.max(0, center - margin), high: Math.min(1, center + margin) };
}

// Search matches whole words, and ignores case, diacritics and English plurals.

// In a script without spaces, each character counts as a word.
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{S}]`;
const WORD = new RegExp(String.raw`${UNSPACED}|(?:(?!${UNSPACED})[\p{L}\p{M}\p{N}])+`, "gu");

const foldText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const singularize = (text) =>
  text
    .replace(/(?<=\w\w)ies?\b/g, "y")
    .replace(/(?<=ch|sh|x|ss)es?\b|(?<=\w[a-rt-z])(?<!\b(?:new|it))s\b/g, "");
const joinWords = (text) => ` ${(foldText(text).match(WORD) ?? []).join(" ")} `;
const toSearchText = (text) => singularize(joinWords(text));
const toNameSearchText = (name) => `${toSearchText(name)}\n${joinWords(name)}`;

// A name also matches by the start of a word, so that a list narrows as its name is typed.
function createNameMatcher(query) {
  const [words, prefix] = [toSearchText(query), joinWords(query).trimEnd()];
  return (text) => Boolean(prefix) && (text.includes(words) || text.includes(prefix));
}

// Returns the [start, end] offsets of each occurrence of the words of `query` in `text`.
function findMatches(text, query) {
  const phrase = toSearchText(query);
  const wordCount = query.match(WORD)?.length ?? 0;
  const words = wordCount ? [...text.matchAll(WORD)] : [];
  return words
    .slice(wordCount - 1)
    .map((last, index) => [words[index].index, last.index + last[0].length])
    .filter(([start, end]) => toSearchText(text.slice(start, end)) === phrase);
}

const getGroupNames = (quote) =>
  groupings.map((facet) => facet.names[facet.codes[textCodes[quote.opinion]]]);

function filterQuotes(candidates, query) {
  if (!query.trim()) return candidates;
  const phrase = toSearchText(query);
  return candidates.filter((quote) => {
    quote.searchText ??= toSearchText(
      [quote.parts.join(""), quote.location, ...getGroupNames(quote)].join("\n"),
    );
    return quote.searchText.includes(phrase);
  });
}
