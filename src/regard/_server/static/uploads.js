// The "Analyse a spreadsheet" section. Each uploaded file is a job with its own card.

import { createTaskRunner, fetchJson } from "./client.js";
import { createElement, formatCount, getById, setChildren, showMessage } from "./dom.js";
import { JobForm } from "./job-form.js";
import { describeProgress, describeResults, describeResultsNote, describeSource } from "./job-view.js";
import { openReview } from "./review.js";

const JOBS_STORAGE_KEY = "regard-jobs";
const KEEP_ALIVE_INTERVAL_MS = 5 * 60_000;

const message = getById("file-message");
const jobs = new Set();

const formatMegabytes = (bytes) => `${Math.round(bytes / 2 ** 20)} MB`;

export function initializeUploads(settings) {
  getById("file-hint").textContent =
    `Excel, CSV, Parquet, JSON or text, up to ${formatMegabytes(settings.max_upload_bytes)}. ` +
    `The server deletes a file after ${settings.retention_minutes} minutes without use.`;
  getById("file").onchange = ({ target }) => {
    uploadFiles(target.files, settings);
    target.value = "";
  };
  // Accept drops anywhere. Otherwise a drop outside the drop zone would navigate to the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      getById("drop").classList.toggle("over", type === "dragover");
      if (type === "drop") uploadFiles(event.dataTransfer.files, settings);
    });
  }
  for (const [fileName, jobId] of JSON.parse(sessionStorage.getItem(JOBS_STORAGE_KEY)) ?? []) addJob(fileName, jobId).resume();
  setInterval(() => jobs.forEach((job) => job.keepCorrectionsAlive()), KEEP_ALIVE_INTERVAL_MS);
}

function uploadFiles(files, { max_upload_bytes: maxBytes, max_files: maxFiles }) {
  const errors = [];
  for (const file of files) {
    if (file.size > maxBytes) {
      errors.push(`${file.name} is over this server's limit of ${formatMegabytes(maxBytes)}. Split it up.`);
    } else if (jobs.size >= maxFiles) {
      errors.push(`${file.name} was not taken, as the server keeps ${maxFiles} files. Delete one first.`);
    } else {
      addJob(file.name).upload(file);
    }
  }
  showMessage(message, errors.join(" "), { isError: true });
  if (errors.length) message.scrollIntoView({ block: "nearest" });
}

function addJob(fileName, jobId) {
  const job = new Job(fileName, jobId, saveJobs, (removalMessage) => {
    jobs.delete(job);
    saveJobs();
    showMessage(message, removalMessage);
    getById("file").focus();
  });
  jobs.add(job);
  getById("jobs").prepend(job.card);
  return job;
}

function saveJobs() {
  sessionStorage.setItem(JOBS_STORAGE_KEY, JSON.stringify([...jobs].filter(({ jobId }) => jobId).map(({ fileName, jobId }) => [fileName, jobId])));
}

const POLL_INTERVAL_MS = 300;
const RETRY_DELAY_MS = 1500;

const isActive = (status) => ["uploading", "waiting", "running"].includes(status?.state);
const sleep = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));

// The card of one file: its upload, progress, errors, options and results.
class Job {
  card = getById("job").content.firstElementChild.cloneNode(true);
  #form = new JobForm(this.#getElement("form"), () => this.#restartJob());
  #runTask = createTaskRunner((error) => this.#handleHttpError(error));
  #status = null;
  #isReviewing = false;
  #onIdChanged;
  #onRemoved;

  // `jobId` is the secret id that the server assigns after the upload.
  constructor(fileName, jobId, onIdChanged, onRemoved) {
    Object.assign(this, { fileName, jobId });
    [this.#onIdChanged, this.#onRemoved] = [onIdChanged, onRemoved];
    this.#getElement(".name").textContent = fileName;
    // A click moves the card's buttons, so the second click of a double click may land on another.
    this.card.addEventListener("click", (event) => {
      if (event.detail < 2 || !event.target.closest("button, a")) return;
      event.preventDefault();
      event.stopPropagation();
    }, { capture: true });
    this.#getElement(".remove").onclick = () => this.#removeJob();
    this.#getElement(".cancel").onclick = () => (this.jobId ? this.#sendAction("cancel", "The analysis was not cancelled.") : this.#removeJob());
    this.#getElement(".restore").onclick = () => this.#sendAction("restore", "The results were not restored.");
    for (const link of this.card.querySelectorAll(".download, .summary")) {
      link.onclick = async (event) => {
        event.preventDefault();
        if (await this.#checkExists()) location.assign(link.href);
      };
    }
    this.#getElement(".report").onclick = () => void this.#checkExists();
    this.#getElement(".review").onclick = async () => {
      this.#isReviewing = true;
      await openReview(fileName, this.#url, this.#status.results);
      this.#isReviewing = false;
      this.#runTask(async (signal) => this.#renderStatus(await this.#fetchStatus(signal)));
    };
    for (const button of this.card.querySelectorAll(".order")) button.onclick = () => this.#form.submitDateOrder(button.value);
  }

  get #url() {
    return `page/jobs/${this.jobId}`;
  }

  #getElement(selector) {
    return this.card.querySelector(selector);
  }

  #showMessage(text, isError = false) {
    showMessage(this.#getElement(".message"), text, { isError });
  }

  #showWarning(text) {
    this.#getElement(".warnings").replaceChildren(createElement("li", "error", text));
    this.#getElement(".warnings").scrollIntoView({ block: "nearest" });
  }

  #scrollIntoView() {
    this.card.scrollIntoView({ block: this.card.offsetHeight > innerHeight ? "start" : "nearest" });
  }

  upload(file) {
    this.#renderStatus({ state: "uploading" });
    this.#showMessage("Uploading…");
    this.#scrollIntoView();
    const onProgress = (sent, size) => (this.#getElement("progress").value = sent / size || 0);
    this.#runTask(async (signal) => {
      const status = await fetchJson("POST", `page/jobs?name=${encodeURIComponent(file.name)}`, { file, signal, onProgress });
      this.jobId = status.job_id;
      this.#onIdChanged();
      await this.#pollUntilFinished(status, signal);
    });
  }

  resume() {
    this.#renderStatus(null);
    this.#runTask(async (signal) => this.#pollUntilFinished(await this.#fetchStatus(signal), signal));
  }

  // Any request postpones the job's expiry. A failed one is repeated at the next interval.
  keepCorrectionsAlive() {
    if (this.#status?.results?.correction_count || this.#isReviewing) fetchJson("GET", this.#url).catch(() => {});
  }

  #restartJob() {
    const json = this.#form.readOptions();
    const { results } = this.#status;
    if (results?.correction_count && this.#form.changesAnalysis(results.options)) {
      const question = `With other texts, targets or topics, the new results will not have your ${formatCount(results.correction_count, "correction")}. Analyse again?`;
      if (!confirm(question)) return;
    }
    this.#sendAction("start", "The analysis was not started.", { json, files: this.#form.getNewFiles() });
  }

  // The current attempt keeps running, and is still polled, until the server accepts the action.
  async #sendAction(action, failureMessage, { json, files = [] } = {}) {
    try {
      const submittedEdits = this.#form.getEdits();
      for (const [field, file] of files) {
        this.#showMessage(`Uploading ${file.name}…`);
        await fetchJson("POST", `${this.#url}/files/${field}?name=${encodeURIComponent(file.name)}`, { file });
      }
      const status = await fetchJson("POST", `${this.#url}/${action}`, { json });
      if (action !== "cancel") this.#form.clearEdits(submittedEdits);
      this.#scrollIntoView();
      this.#runTask((signal) => this.#pollUntilFinished(status, signal));
    } catch (error) {
      if (error.status === 404) this.#handleHttpError(error);
      else this.#showWarning(`${failureMessage} ${error.message}`);
    }
  }

  async #fetchStatus(signal) {
    for (;;) {
      signal.throwIfAborted();
      try {
        return await fetchJson("GET", this.#url, { signal });
      } catch (error) {
        if (!error.isTransient) throw error;
        this.#showMessage("The connection to the server is lost. Trying again…", true);
        await sleep(RETRY_DELAY_MS);
      }
    }
  }

  async #pollUntilFinished(status, signal) {
    let firstSample;
    for (; isActive(status); status = await sleep(POLL_INTERVAL_MS).then(() => this.#fetchStatus(signal))) {
      if (status.total_rows) firstSample ??= { time: Date.now(), completedRows: status.completed_rows };
      this.#updateCard(status, describeProgress(status, firstSample));
    }
    const failed = status.state === "failed";
    const wasVisible = this.#updateCard(status, failed ? status.message : describeResults(status), failed);
    // The focus stays in a field that the user is editing.
    const focused = document.activeElement;
    if (wasVisible && !this.#form.hasEdits && (this.card.contains(focused) || focused.matches("body, #file"))) {
      const errorControl = status.error_field === "date_order" ? this.#getElement(".order") : this.#form.findControl(status.error_field);
      (failed ? errorControl : this.#getElement("a:not([hidden])"))?.focus({ preventScroll: true });
    }
  }

  // Renders `status`. The card's height may change, so keep it in view if its heading was visible.
  #updateCard(status, text, isError) {
    const { top, bottom } = this.#getElement(".name").getBoundingClientRect();
    const wasVisible = top < innerHeight && bottom > 0;
    const height = this.card.offsetHeight;
    this.#renderStatus(status);
    this.#showMessage(text, isError);
    if (wasVisible && this.card.offsetHeight !== height) this.#scrollIntoView();
    return wasVisible;
  }

  #handleHttpError(error) {
    if (error.status === 404) this.jobId = null;
    this.#onIdChanged();
    this.#updateCard(this.jobId ? this.#status : null, error.message, true);
  }

  async #checkExists() {
    try {
      await fetchJson("GET", this.#url);
      return true;
    } catch (error) {
      this.#handleHttpError(error);
      return false;
    }
  }

  async #removeJob() {
    const correctionCount = this.#status?.results?.correction_count;
    if (correctionCount && !confirm(`Delete ${this.fileName} and your ${formatCount(correctionCount, "correction")} from the server?`)) return;
    try {
      if (this.jobId) await fetchJson("DELETE", this.#url);
    } catch (error) {
      return this.#showWarning(`The file was not deleted. ${error.message} Try again.`);
    }
    this.#runTask();
    this.card.remove();
    this.#onRemoved(this.jobId ? `${this.fileName} was deleted from the server.` : "");
  }

  #renderStatus(status) {
    const [active, done] = [isActive(status), status?.state === "done"];
    if (!status) this.#form.hide();
    else if ((!active || status.total_rows) && status !== this.#status) this.#form.render(status, this.fileName);
    if (!active || !isActive(this.#status)) {
      const warnings = [...(status?.warnings ?? []), ...(done && status.message ? [`There is no report. ${status.message}`] : [])];
      setChildren(this.#getElement(".warnings"), warnings.map((warning) => createElement("li", "error", warning)));
    }
    this.#status = status;
    this.#getElement(".source-summary").textContent = status?.columns ? describeSource(status) : "";
    const results = status?.results;
    this.#getElement(".results-note").textContent = status ? describeResultsNote(status) : "";
    this.#getElement(".date-order").hidden = status?.error_field !== "date_order";
    Object.assign(this.#getElement(".download"), { hidden: !results, href: `${this.#url}/results` });
    for (const name of ["report", "summary"]) Object.assign(this.#getElement(`.${name}`), { hidden: !results?.has_report, href: `${this.#url}/${name}` });
    this.#getElement(".review").hidden = active || !results?.has_report;
    this.#getElement(".restore").hidden = !status?.can_restore;
    Object.assign(this.#getElement(".remove"), { hidden: active && !this.jobId, textContent: this.jobId ? "Delete from server" : "Close" });
    const progress = this.#getElement("progress");
    progress.parentElement.hidden = !active;
    if (status?.total_rows) progress.value = status.completed_rows / status.total_rows;
    else progress.removeAttribute("value");
  }
}
