// The dialog in which a user corrects the topics and sentiments of a finished file.

import { createTaskRunner, fetchJson } from "./client.js";
import { createElement, formatCount, getById, setChildren, setOptions, showMessage } from "./dom.js";
import { focusOpinion, getFocusIndex, getListedCount, getSelectedIds, initializeOpinionList, renderOpinions } from "./opinion-list.js";

const SEARCH_DEBOUNCE_MS = 250;
const TOPIC_HINTS = new Map([["other", "opinions that fit no topic"], ["overall", "general praise or blame"]]);

const dialog = getById("review");
const showStatus = (text, isError = false) => showMessage(getById("review-message"), text, { isError });
const runTask = createTaskRunner((error) => showStatus(error.message, true));
// `suggestion` is set while the list shows similar opinions. It holds the position to return to.
const state = { url: "", resultsId: "", topics: [], topic: null, suggestion: null, isSaving: false };
let searchTimer;

const sendRequest = (action, json, signal) => fetchJson("POST", `${state.url}/opinions/${action}`, { json: { ...json, results_id: state.resultsId }, signal });

// Shows the dialog, and resolves when it is closed.
export function openReview(fileName, url, results) {
  Object.assign(state, { url, resultsId: results.id, topics: [], topic: null, suggestion: null });
  getById("review-name").textContent = fileName;
  getById("review-report").href = `${url}/report`;
  getById("review-download").href = `${url}/results`;
  getById("review-search").value = getById("label-filter").value = "";
  getById("topic-list").replaceChildren();
  getById("undo").hidden = true;
  showOpinions([], 0);
  showStatus("Reading the opinions…");
  dialog.showModal();
  runTask(async (signal) => {
    await loadOverview(signal);
    await loadOpinions(signal);
    showStatus("Select opinions that are wrong, and correct them below. Regard then finds similar ones, and updates the report and results.");
    (dialog.querySelector("#topic-panel:not([hidden]) :checked") ?? getById("review-search")).focus();
  });
  return new Promise((resolve) => (dialog.onclose = () => resolve(runTask())));
}

async function loadOverview(signal) {
  const { topics, labels, can_undo: canUndo } = await sendRequest("overview", {}, signal);
  state.topics = topics.map(([name]) => name);
  if (!state.topics.includes(state.topic)) state.topic = null;
  const total = topics.reduce((sum, [, count]) => sum + count, 0);
  setChildren(getById("topic-list"), [[null, total], ...topics].map(([name, count]) => {
    const radio = Object.assign(createElement("input", ""), { type: "radio", name: "topic", checked: name === state.topic });
    radio.onchange = () => {
      state.topic = name;
      reloadFromTop();
    };
    return createElement("label", "", radio, createElement("bdi", "", name ?? "All topics"), createElement("span", "count", count.toLocaleString("en")));
  }));
  setChildren(getById("topic-names"), state.topics.toSorted().map((name) => new Option(name)));
  const labelChoices = labels.map((label) => [label, label]);
  setOptions(getById("label-filter"), [["", "Any"], ...labelChoices], getById("label-filter").value);
  setOptions(getById("new-label"), [["", "No change"], ...labelChoices], getById("new-label").value);
  getById("topic-panel").hidden = getById("new-topic-label").hidden = !topics.length;
  getById("undo").hidden = !canUndo;
}

function fetchOpinions(offset, signal) {
  const filters = { topic: state.topic, label: getById("label-filter").value || null, words: getById("review-search").value };
  return sendRequest("search", { ...filters, offset }, signal);
}

// Lists the opinions that match the filters: one page, or as many as reach `minCount`.
async function loadOpinions(signal, minCount = 0) {
  const { opinions, total } = await fetchOpinions(0, signal);
  while (opinions.length < Math.min(minCount, total)) opinions.push(...(await fetchOpinions(opinions.length, signal)).opinions);
  state.suggestion = null;
  showOpinions(opinions, total);
}

function reloadFromTop() {
  runTask(async (signal) => {
    await loadOpinions(signal);
    getById("opinion-scroller").scrollTop = 0;
  });
}

function showOpinions(opinions, total, { append = false } = {}) {
  const isSuggestion = Boolean(state.suggestion);
  renderOpinions(opinions, { append });
  const listedCount = getListedCount();
  getById("browse-header").hidden = isSuggestion;
  getById("similar-header").hidden = getById("skip").hidden = !isSuggestion;
  getById("topic-heading").textContent = state.topic ?? "All opinions";
  getById("topic-hint").textContent = TOPIC_HINTS.get(state.topic) ?? "";
  getById("rename").hidden = state.topic === null;
  showRenameForm(false);
  const remainder = total > listedCount ? ` shown, of ${total.toLocaleString("en")}` : "";
  getById("list-summary").textContent = total ? `Select all ${listedCount.toLocaleString("en")}${remainder}` : "No opinion matches.";
  getById("show-more").hidden = listedCount >= total;
  if (!isSuggestion && !append) getById("correction-form").reset();
  renderApplyButton();
}

function renderApplyButton() {
  getById("apply").textContent = `Apply to ${getSelectedIds().length.toLocaleString("en")} selected`;
}

function showRenameForm(isVisible) {
  getById("rename-form").hidden = !isVisible;
  getById("rename").ariaExpanded = isVisible;
}

const getPosition = () => state.suggestion ?? { count: getListedCount(), index: getFocusIndex(), scrollTop: getById("opinion-scroller").scrollTop };

async function returnToList({ count, index, scrollTop }, signal) {
  await loadOpinions(signal, count);
  getById("opinion-scroller").scrollTop = scrollTop;
  if (!focusOpinion(index)) getById("review-search").focus();
}

// Sends one change at a time. Its request is never aborted, so the page always learns its outcome.
async function saveChange(action, json, showResponse) {
  if (state.isSaving) return;
  state.isSaving = true;
  try {
    const response = await sendRequest(action, json);
    await loadOverview();
    await runTask((signal) => showResponse(response, signal));
  } catch (error) {
    showStatus(error.message, true);
  } finally {
    state.isSaving = false;
  }
}

function correctSelection() {
  const json = { ids: getSelectedIds(), topic: getById("new-topic").value.trim() || null, label: getById("new-label").value || null };
  if (!json.ids.length) return showStatus("First select one or more opinions in the list.", true);
  if (!json.topic && !json.label) return showStatus("Choose a topic or a sentiment for the selected opinions.", true);
  const [position, wasSuggestion] = [getPosition(), Boolean(state.suggestion)];
  saveChange("correct", json, async ({ changed_count: changedCount, topic, label }, signal) => {
    const changes = [topic && `moved to “${topic}”`, label && `marked ${label}`].filter(Boolean);
    const summary = `${formatCount(changedCount, "opinion")} ${changes.join(" and ")}.`;
    if (wasSuggestion || !changedCount) {
      await returnToList(position, signal);
      return showStatus(summary);
    }
    showStatus(`${summary} Looking for similar ones…`);
    const { opinions } = await sendRequest("similar", json, signal);
    if (!opinions.length) {
      await returnToList(position, signal);
      return showStatus(`${summary} No others are similar.`);
    }
    state.suggestion = position;
    getById("similar-heading").textContent = `Correct ${formatCount(opinions.length, "similar opinion")} too?`;
    getById("similar-hint").textContent = opinions[0].is_selected
      ? "The closest are selected. Adjust the selection, and apply the same correction."
      : "None is very close. Select any that need the same correction, or skip them.";
    showOpinions(opinions, opinions.length);
    getById("opinion-scroller").scrollTop = 0;
    focusOpinion(0);
    showStatus(summary);
  });
}

function findOtherTopic(name) {
  return state.topics.find((topic) => topic !== state.topic && topic.toLowerCase() === name.trim().toLowerCase());
}

function renameTopic() {
  const [oldName, name] = [state.topic, getById("new-name").value];
  const isMerge = Boolean(findOtherTopic(name));
  saveChange("correct", { from_topic: oldName, topic: name }, async ({ topic }, signal) => {
    state.topic = topic;
    await loadOverview(signal);
    await loadOpinions(signal);
    dialog.querySelector("#topic-list :checked").focus();
    showStatus(`“${oldName}” was ${isMerge ? "merged into" : "renamed to"} “${topic}”.`);
  });
}

function undoCorrection() {
  const position = getPosition();
  saveChange("undo", {}, async ({ changed_count: changedCount }, signal) => {
    await returnToList(position, signal);
    if (!getById("undo").hidden) getById("undo").focus();
    showStatus(`The last change, to ${formatCount(changedCount, "opinion")}, was undone.`);
  });
}

function handleSubmit(formId, handler) {
  getById(formId).onsubmit = (event) => {
    event.preventDefault();
    handler();
  };
}

initializeOpinionList(renderApplyButton, (checkbox) => {
  if (state.suggestion) return getById(getSelectedIds().length ? "apply" : "skip").focus();
  if (!getSelectedIds().length) checkbox.click();
  getById(state.topics.length ? "new-topic" : "new-label").focus();
});
handleSubmit("correction-form", correctSelection);
handleSubmit("rename-form", renameTopic);
getById("review-close").onclick = () => dialog.close();
getById("undo").onclick = undoCorrection;
getById("skip").onclick = () => runTask((signal) => returnToList(getPosition(), signal));
getById("label-filter").onchange = reloadFromTop;
getById("review-search").oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(reloadFromTop, SEARCH_DEBOUNCE_MS);
};
getById("show-more").onclick = () => runTask(async (signal) => {
  const offset = getListedCount();
  const { opinions, total } = await fetchOpinions(offset, signal);
  showOpinions(opinions, total, { append: true });
  focusOpinion(offset);
});
getById("rename").onclick = () => {
  showRenameForm(getById("rename-form").hidden);
  getById("rename-form").reset();
  getById("rename-submit").textContent = "Rename";
  getById("new-name").focus();
};
getById("new-name").oninput = ({ target }) => (getById("rename-submit").textContent = findOtherTopic(target.value) ? "Merge" : "Rename");
