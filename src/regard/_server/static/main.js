import { getById, showMessage } from "./dom.js";
import { initializeUploads } from "./uploads.js";
import { fetchJson } from "./client.js";
import { initializeTextForm } from "./text.js";

function initializePage(settings) {
  for (const root of [document, getById("job").content]) {
    for (const node of root.querySelectorAll(".needs-opinions")) node.hidden = !settings.finds_opinions;
    for (const hint of root.querySelectorAll(".targets-hint")) {
      hint.textContent = settings.finds_targets
        ? "with commas between, or blank to find them"
        : "with commas between; this model needs them";
    }
  }
  document.querySelector("main").hidden = false;
  initializeTextForm(settings);
  initializeUploads(settings);
}

fetchJson("GET", "page/settings").then(initializePage, (error) => showMessage(getById("page-message"), error.message, { isError: true }));
