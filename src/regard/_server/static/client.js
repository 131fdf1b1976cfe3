// The HTTP client, and the API key, which is kept in session storage.
// URLs are relative, so that the page works under a proxy's path prefix.

import { getById, showMessage } from "./dom.js";

const API_KEY_STORAGE_KEY = "regard-key";

let pendingPrompt = null;
let isKeyUnverified = false;

const getApiKey = () => sessionStorage.getItem(API_KEY_STORAGE_KEY);

const markKeyVerified = () => (isKeyUnverified = false);

// Shows the key form, and resolves when there is a key other than `rejectedKey` to try.
function promptForKey(rejectedKey) {
  if (rejectedKey !== getApiKey()) return Promise.resolve();
  return (pendingPrompt ??= new Promise((resolve) => {
    const form = getById("key-form");
    const previousFocus = document.activeElement;
    const cause = isKeyUnverified ? "That is not this server's key." : "The server's key has changed. Enter the new one to go on.";
    showMessage(getById("key-message"), rejectedKey ? cause : "", { isError: true });
    document.querySelector("dialog[open]")?.close();
    form.hidden = false;
    getById("key").focus();
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(API_KEY_STORAGE_KEY, getById("key").value.trim());
      [pendingPrompt, isKeyUnverified, form.hidden] = [null, true, true];
      form.reset();
      previousFocus.focus();
      resolve();
    };
  }));
}

const TIMEOUT_MS = 15_000;

class HttpError extends Error {
  constructor(status, body) {
    const fallback = status ? `The server answered with status ${status}.` : "The server cannot be reached.";
    super(body?.detail ?? fallback);
    this.status = status;
    // Status 0 means no connection. The others come from a proxy or an overloaded server.
    this.isTransient = [0, 502, 503, 504].includes(status);
  }
}

// Sends a request and returns its JSON. After a 401, it prompts for an API key and retries.
export async function fetchJson(method, url, options = {}) {
  for (;;) {
    const apiKey = getApiKey();
    try {
      const response = await sendRequest(method, url, apiKey, options);
      markKeyVerified();
      return response;
    } catch (error) {
      if (error.status !== 401) throw error;
      await promptForKey(apiKey);
      options.signal?.throwIfAborted();
    }
  }
}

// Uses XMLHttpRequest, because `fetch` does not report upload progress.
function sendRequest(method, url, apiKey, { json, file, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    if (apiKey) request.setRequestHeader("Authorization", `Bearer ${apiKey}`);
    // Without a timeout, a dropped connection may never raise an error.
    if (method !== "POST") request.timeout = TIMEOUT_MS;
    if (json) request.setRequestHeader("Content-Type", "application/json");
    if (file) request.setRequestHeader("Content-Type", "application/octet-stream");
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded, event.total);
    request.onloadend = () => {
      if (signal?.aborted) reject(signal.reason);
      else if (request.status >= 200 && request.status < 300) resolve(request.response);
      else reject(new HttpError(request.status, request.response));
    };
    signal?.addEventListener("abort", () => request.abort(), { once: true });
    request.send(json ? JSON.stringify(json) : file);
  });
}

// Returns a function that aborts the previous task and runs a new one, so that a late response
// cannot overwrite a newer one. Calling it without a task only aborts.
export function createTaskRunner(onHttpError) {
  let controller;
  return async (task) => {
    controller?.abort();
    controller = new AbortController();
    try {
      await task?.(controller.signal);
    } catch (error) {
      if (error instanceof HttpError) onHttpError(error);
      else if (error.name !== "AbortError") throw error;
    }
  };
}
