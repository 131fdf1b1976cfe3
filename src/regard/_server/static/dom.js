// DOM and formatting helpers. User text only enters the page as text nodes, never as HTML.

export const getById = (id) => document.getElementById(id);

export function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export function setChildren(parent, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children) fragment.append(child);
  parent.replaceChildren(fragment);
}

export function showMessage(container, message, { isError = false } = {}) {
  if (container.textContent !== message) container.textContent = message;
  container.classList.toggle("error", isError);
}

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const parseList = (input) => input.value.split(",").map((name) => name.trim()).filter(Boolean);

// Fills a <select> from [value, text] pairs. `selectedValue` is added if it is not among them.
export function setOptions(select, choices, selectedValue = "") {
  const extraChoices = choices.some(([value]) => value === selectedValue) ? [] : [[selectedValue, selectedValue]];
  setChildren(select, [...choices, ...extraChoices].map(([value, text]) => new Option(text, value)));
  select.value = selectedValue;
}
