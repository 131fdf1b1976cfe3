// The review dialog's list of opinions, with a checkbox for each. It is one stop for the Tab key.

import { createElement, getById } from "./dom.js";

const KEY_STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

const list = getById("opinion-list");
const selectAll = getById("select-all");

const getCheckboxes = () => [...list.querySelectorAll("input")];

export const getSelectedIds = () => getCheckboxes().filter(({ checked }) => checked).map(({ value }) => Number(value));
export const getListedCount = () => list.children.length;

export function initializeOpinionList(onSelectionChanged, onEnter) {
  list.onchange = () => {
    renderSelectAll();
    onSelectionChanged();
  };
  selectAll.onchange = () => {
    for (const checkbox of getCheckboxes()) checkbox.checked = selectAll.checked;
    onSelectionChanged();
  };
  list.addEventListener("focusin", ({ target }) => {
    for (const checkbox of getCheckboxes()) checkbox.tabIndex = checkbox === target ? 0 : -1;
  });
  list.onkeydown = (event) => {
    if (event.key in KEY_STEPS) {
      focusOpinion(getCheckboxes().indexOf(event.target) + KEY_STEPS[event.key]);
    } else if (event.key === "Enter") {
      onEnter(event.target);
    } else {
      return;
    }
    event.preventDefault();
  };
}

// Returns the index of the opinion that the keyboard was last on.
export const getFocusIndex = () => Math.max(0, getCheckboxes().findIndex(({ tabIndex }) => tabIndex === 0));

// Focuses the opinion at `index`, or the nearest one. Returns false if the list is empty.
export function focusOpinion(index) {
  const checkboxes = getCheckboxes();
  checkboxes[Math.min(Math.max(index, 0), checkboxes.length - 1)]?.focus();
  return checkboxes.length > 0;
}

export function renderOpinions(opinions, { append = false } = {}) {
  if (!append) list.replaceChildren();
  list.append(...opinions.map(createItem));
  if (!append && opinions.length) list.querySelector("input").tabIndex = 0;
  renderSelectAll();
}

function renderSelectAll() {
  const [selectedCount, listedCount] = [getSelectedIds().length, getListedCount()];
  Object.assign(selectAll, {
    checked: selectedCount > 0 && selectedCount === listedCount,
    indeterminate: selectedCount > 0 && selectedCount < listedCount,
    disabled: !listedCount,
  });
}

function createItem({ id, parts, topic, label, original_topic: originalTopic, original_label: originalLabel, row_number: rowNumber, is_selected: checked = false }) {
  const checkbox = Object.assign(createElement("input", ""), { type: "checkbox", value: id, checked, tabIndex: -1 });
  const excerpt = createElement("span", "excerpt", ...parts.map((part, index) => (index % 2 ? createElement("mark", "", part) : part)));
  Object.assign(excerpt, { dir: "auto", title: `Row ${rowNumber}` });
  const originalValues = [topic !== originalTopic && originalTopic, label !== originalLabel && originalLabel].filter(Boolean);
  const values = [
    topic && createElement("bdi", "topic", topic),
    label && createElement("span", "prediction", label),
    originalValues.length && createElement("span", "hint", `was ${originalValues.join(", ")}`),
  ];
  const content = createElement("label", "", checkbox, excerpt, createElement("span", "values", ...values.filter(Boolean)));
  return createElement("li", `tone-${["positive", "negative", "mixed"].includes(label) ? label : "neutral"}`, content);
}
