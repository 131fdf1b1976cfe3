// The "Try a text" form: it analyzes the typed text and selected spans, and explains predictions.

import { createTaskRunner, fetchJson } from "./client.js";
import { formatCount, getById, parseList, showMessage } from "./dom.js";
import { hasOverlap, renderDetail, renderHighlights, renderOpinionList, renderTextLabel, renderWordWeights, scrollToChosen } from "./text-view.js";

const MAX_LIVE_TEXT_LENGTH = 3000;
const DEBOUNCE_MS = 400;
const STATUS_MESSAGES = {
  empty_text: () => "Type or paste a text.",
  too_long: () => "The text is too long: the limit is 1,000,000 characters.",
  not_found: (target) => `“${target}” is not in the text.`,
};

const input = getById("text");
const message = getById("text-message");
const languageNames = new Intl.DisplayNames("en", { type: "language" });
const runAnalysisTask = createTaskRunner((error) => showMessage(message, error.message, { isError: true }));
const runExplanationTask = createTaskRunner((error) => showMessage(getById("words-note"), error.message));
const displayed = { text: "", opinions: [], chosen: null };
// The spans that the user selected as targets. Their offsets are updated after each edit.
const manualTargets = { text: input.value, spans: [] };
let model;
let debounceTimer;

export function initializeTextForm(settings) {
  model = settings;
  if (!model.finds_opinions) getById("opinions-heading").textContent = "Targets";
  const form = getById("text-form");
  form.onsubmit = (event) => {
    event.preventDefault();
    analyzeText();
  };
  form.oninput = () => {
    setManualSpans(mapSpansThroughEdit(manualTargets.spans, manualTargets.text, input.value, input.selectionEnd));
    clearTimeout(debounceTimer);
    runAnalysisTask();
    getById("result").classList.add("stale");
    if (input.value.length <= MAX_LIVE_TEXT_LENGTH) debounceTimer = setTimeout(analyzeText, DEBOUNCE_MS);
    else showMessage(message, "Press Analyse when the text is ready.");
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    if (input.selectionStart < input.selectionEnd) analyzeSelection();
    else analyzeText();
  };
  // Pressing the button must not clear the text selection.
  getById("analyze-selection").onmousedown = (event) => event.preventDefault();
  getById("analyze-selection").onclick = analyzeSelection;
  getById("clear-selections").onclick = () => {
    setManualSpans([]);
    getById("analyze-selection").focus();
    analyzeText();
  };
  analyzeText();
}

function setManualSpans(spans) {
  Object.assign(manualTargets, { text: input.value, spans });
  getById("clear-selections").hidden = !spans.length;
}

// Returns an extraction for each list of targets. For a model without opinions, it wraps the
// mentions in the same structure.
async function fetchExtractions(text, targetLists, signal) {
  const json = { documents: targetLists.map((targets) => ({ text, targets })), offsets: "utf16" };
  if (model.finds_opinions) {
    const topics = parseList(getById("topics"));
    return (await fetchJson("POST", "v1/extract", { json: { ...json, topics: topics.length ? topics : null }, signal })).results;
  }
  const { results } = await fetchJson("POST", "v1/predict", { json, signal });
  const { language } = await fetchJson("POST", "page/language", { json: { text }, signal });
  const status = language && model.languages.length && !model.languages.includes(language) ? "unsupported_language" : "ok";
  return results.map((opinions) => ({ status, language, opinions }));
}

function analyzeText(selectedSpan) {
  clearTimeout(debounceTimer);
  const [text, targetNames, { spans }] = [input.value, parseList(getById("targets")), manualTargets];
  const targetLists = [targetNames.length || !model.finds_targets ? targetNames : null];
  if (spans.length) targetLists.push(spans.map(({ start, end }) => [start, end]));
  runAnalysisTask(async (signal) => {
    showMessage(message, "Analysing…");
    const [extraction, manualExtraction] = await fetchExtractions(text, targetLists, signal);
    if (extraction.status === "unsupported_language") {
      const detectedLanguage = languageNames.of(extraction.language);
      const supportedLanguages = new Intl.ListFormat("en-GB").format(model.languages.map((code) => languageNames.of(code)).sort());
      showMessage(message, `This text seems to be in ${detectedLanguage}, and the model knows ${supportedLanguages} only, so it is not judged.`, { isError: true });
      return showResult(text, {}, []);
    }
    const isOk = ({ status }) => status === "ok";
    const manualOpinions = manualExtraction?.opinions.filter(isOk) ?? [];
    const isReplaced = (opinion) => manualOpinions.some((other) => (opinion.text === null ? opinion.phrase_start === other.phrase_start : hasOverlap(opinion, other)));
    const opinions = [...extraction.opinions.filter((opinion) => isOk(opinion) && !isReplaced(opinion)), ...manualOpinions];
    const chosen = manualOpinions.find(({ start }) => start === selectedSpan?.start);
    const failures = [extraction, ...extraction.opinions, ...(selectedSpan ? manualExtraction.opinions : [])].filter((opinion) => !isOk(opinion));
    showMessage(message, chosen ? `“${chosen.text}” is judged ${chosen.label}.` : formatSummary(opinions.length, failures));
    if (selectedSpan && !chosen) setManualSpans(spans.filter((span) => span !== selectedSpan));
    showResult(text, extraction, opinions, chosen);
  });
}

function formatSummary(opinionCount, failures) {
  const messages = new Set(failures.map(({ status, target }) => STATUS_MESSAGES[status]?.(target) ?? "There are no words to judge."));
  const noun = model.finds_opinions ? "opinion" : "mention";
  const countText = opinionCount ? `${formatCount(opinionCount, noun)}.` : messages.size ? "" : `No ${noun}s found.`;
  return `${countText} ${messages.size ? [...messages].join(" ") : "Select any words to judge them too."}`.trim();
}

function analyzeSelection() {
  const highlightedSpan = getSelectedSpan(getById("marked"));
  const inputSpan = { start: input.selectionStart, end: input.selectionEnd };
  const [{ start, end } = {}] = highlightedSpan ? mapSpansThroughEdit([highlightedSpan], displayed.text, input.value) : [inputSpan];
  const words = input.value.slice(start ?? 0, end ?? 0);
  if (!words.trim()) return showMessage(message, "First select some words in the text, with the mouse or with Shift and the arrow keys.");
  const span = { start: end - words.trimStart().length, end: start + words.trimEnd().length };
  setManualSpans([...manualTargets.spans.filter((other) => !hasOverlap(other, span)), span]);
  analyzeText(span);
}

function showResult(text, extraction, opinions, chosen) {
  const getStart = ({ start, phrase_start: phraseStart }) => start ?? phraseStart;
  Object.assign(displayed, { text, opinions: opinions.sort((first, second) => getStart(first) - getStart(second)) });
  getById("result").hidden = !opinions.length && !extraction.label;
  getById("result").classList.remove("stale");
  getById("found").hidden = !opinions.length;
  renderTextLabel(extraction);
  renderOpinionList(displayed, chooseOpinion);
  chooseOpinion(chosen ?? opinions[0] ?? null);
}

function chooseOpinion(chosen) {
  const { text } = Object.assign(displayed, { chosen });
  renderHighlights(displayed, chooseOpinion);
  renderWordWeights(text, []);
  showMessage(getById("words-note"), "");
  runExplanationTask();
  if (!chosen) return;
  renderDetail(displayed);
  scrollToChosen();
  if (chosen.text === null) return;
  showMessage(getById("words-note"), "Weighing the words…");
  // The response must not redraw the highlighted text, in which the user may be selecting.
  runExplanationTask(async (signal) => {
    const json = { text, start: chosen.start, end: chosen.end, phrase_start: chosen.phrase_start };
    const { words, label } = await fetchJson("POST", "page/explain", { json, signal });
    renderWordWeights(text, words, { ...chosen, label });
    const emptyMessage = chosen.phrase ? "" : "No single word changes this answer much.";
    showMessage(getById("words-note"), words.length ? `A longer bar means that “${label}” changes more when the word is taken out.` : emptyMessage);
  });
}

// Returns the selection as offsets into the text of `node`, or null if it is outside `node`.
function getSelectedSpan(node) {
  const selection = getSelection();
  if (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(node)) return null;
  const getOffset = (container, index) => {
    const prefix = new Range();
    prefix.selectNodeContents(node);
    if (prefix.comparePoint(container, index) <= 0) prefix.setEnd(container, index);
    return prefix.toString().length;
  };
  const range = selection.getRangeAt(0);
  return { start: getOffset(range.startContainer, range.startOffset), end: getOffset(range.endContainer, range.endOffset) };
}

// Maps `spans` from `oldText` to `newText`, and drops those that the edit touched.
// The edit ends at `caret`, which resolves ambiguous edits such as "a|a" and "aa|".
function mapSpansThroughEdit(spans, oldText, newText, caret = 0) {
  const minLength = Math.min(oldText.length, newText.length);
  let [prefixLength, suffixLength] = [0, 0];
  while (suffixLength < Math.min(minLength, newText.length - caret) && oldText.at(-1 - suffixLength) === newText.at(-1 - suffixLength)) suffixLength++;
  while (prefixLength < minLength - suffixLength && oldText[prefixLength] === newText[prefixLength]) prefixLength++;
  const shift = newText.length - oldText.length;
  return spans.flatMap(({ start, end }) => {
    if (end <= prefixLength) return [{ start, end }];
    return start >= oldText.length - suffixLength ? [{ start: start + shift, end: end + shift }] : [];
  });
}
