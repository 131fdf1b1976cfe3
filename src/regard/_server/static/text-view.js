// Renders an analyzed text. Offsets are UTF-16 code units, which the page requests from the server.

import { createElement, getById, setChildren } from "./dom.js";

const SIGNS = new Map([["positive", "+"], ["negative", "−"], ["neutral", "○"], ["mixed", "±"]]);
const COLOR_COUNT = 5;
const MAX_WORDS = 6;

const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const formatPrediction = ({ label, confidence }) => `${SIGNS.get(label) ?? ""} ${label} ${formatPercent(confidence)}`;

export const hasOverlap = (first, second) => first.start < second.end && second.start < first.end;

function getColorClass(opinion, label = opinion.label) {
  return `tone-${SIGNS.has(label) ? label : Object.keys(opinion.probabilities).indexOf(label) % COLOR_COUNT}`;
}

export function renderTextLabel(extraction) {
  getById("whole").hidden = !extraction.label;
  if (extraction.label) Object.assign(getById("whole-label"), { className: getColorClass(extraction), textContent: formatPrediction(extraction) });
}

// Creates a <mark> for the target and an underlined span for the phrase. The first gets the badge.
function createHighlights(opinion, chosen, onChoose) {
  const spans = [
    ["mark", "", opinion.start, opinion.end],
    ["span", "phrase", opinion.phrase_start, opinion.phrase_end],
  ];
  return spans.filter(([, , , end]) => end).map(([tag, kind, start, end], index) => {
    const node = createElement(tag, `${kind} ${getColorClass(opinion)}${opinion === chosen ? " chosen" : ""}`);
    if (!index) node.dataset.badge = `${SIGNS.get(opinion.label) ?? opinion.label}\u00a0${formatPercent(opinion.confidence)}`;
    node.title = opinion.label;
    node.onclick = () => getSelection().isCollapsed && onChoose(opinion);
    return { start, end, node, opinion };
  });
}

// If two highlights overlap, renders that of the chosen opinion, or otherwise the earlier one.
export function renderHighlights({ text, opinions, chosen }, onChoose) {
  const highlights = opinions.flatMap((opinion) => createHighlights(opinion, chosen, onChoose));
  const chosenHighlights = highlights.filter(({ opinion }) => opinion === chosen);
  const visibleHighlights = highlights.filter((highlight) => highlight.opinion === chosen || !chosenHighlights.some((second) => hasOverlap(highlight, second)));
  const children = [];
  let offset = 0;
  for (const { start, end, node } of visibleHighlights.sort((first, second) => first.start - second.start)) {
    if (start < offset) continue;
    node.textContent = text.slice(start, end);
    children.push(text.slice(offset, start), node);
    offset = end;
  }
  setChildren(getById("marked"), [...children, text.slice(offset)]);
}

export function renderOpinionList({ opinions }, onChoose) {
  const items = opinions.map((opinion) => {
    const parts = Object.entries({ target: opinion.text, "phrase-text": opinion.phrase, topic: opinion.topic });
    const words = parts.filter(([, part]) => part).flatMap(([kind, part]) => [createElement("bdi", kind, part), " "]);
    const button = createElement("button", getColorClass(opinion), createElement("span", "", ...words), createElement("span", "prediction", formatPrediction(opinion)));
    button.onclick = () => onChoose(opinion);
    return createElement("li", "", button);
  });
  setChildren(getById("opinions"), items);
}

function createBar(name, className, fraction, caption) {
  const barElement = createElement("dd", className, caption);
  barElement.style.setProperty("--share", fraction);
  return [createElement("dt", "", createElement("bdi", "", name)), barElement];
}

export function renderDetail({ opinions, chosen }) {
  getById("opinions").querySelectorAll("button").forEach((button, index) => {
    button.setAttribute("aria-current", opinions[index] === chosen);
  });
  setChildren(getById("detail-name"), chosen.text ? ["How it regards “", createElement("bdi", "", chosen.text), "”"] : ["An opinion with no target"]);
  getById("reason").hidden = !chosen.phrase;
  getById("detail-phrase").textContent = chosen.phrase ?? "";
  const probabilities = Object.entries(chosen.probabilities);
  setChildren(getById("probabilities"), probabilities.flatMap(([label, fraction]) => createBar(label, getColorClass(chosen, label), fraction, formatPercent(fraction))));
}

// Weights are in log-odds.
export function renderWordWeights(text, words, prediction) {
  const getMagnitude = ({ weight }) => Math.abs(weight);
  const topWords = words.sort((first, second) => getMagnitude(second) - getMagnitude(first)).slice(0, MAX_WORDS);
  const scale = Math.max(1, ...topWords.map(getMagnitude));
  const bars = topWords.flatMap((word) => {
    const [className, caption] = word.weight < 0 ? ["against", "against"] : [getColorClass(prediction), "for"];
    return createBar(text.slice(word.start, word.end), className, getMagnitude(word) / scale, caption);
  });
  getById("words-heading").hidden = !words.length;
  setChildren(getById("words"), bars);
}

export function scrollToChosen() {
  const container = getById("marked");
  const containerRect = container.getBoundingClientRect();
  const chosenRect = container.querySelector(".chosen").getBoundingClientRect();
  if (chosenRect.top < containerRect.top || chosenRect.bottom > containerRect.bottom) container.scrollTop += chosenRect.top - containerRect.top - containerRect.height / 2;
}
