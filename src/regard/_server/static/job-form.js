// The options form of an uploaded file.

import { createElement, parseList, setChildren, setOptions } from "./dom.js";

const WORKBOOK_FILE = /\.(xls[xm]?|ods)(\.gz)?$/i;
const PARQUET_FILE = /\.parquet$/i;
const JSON_FILE = /\.(jsonl?|ndjson|js)(\.gz)?$/i;
const COLUMN_OPTIONS = ["rating_column", "date_column", "group_column"];
const FILE_FIELDS = ["topic_examples", "earlier_file"];

const nullIfEmpty = (names) => (names.length ? names : null);
const formatAutomatic = (value) => (value ? `Automatic: ${value}` : "Automatic");

export class JobForm {
  #form;
  #fields;
  // The number of edits to each field since it was submitted. Rendering skips those fields.
  #edits = new Map();
  #status;
  #renderedKey = null;
  #detectedColumns = "[]";

  constructor(form, onSubmit) {
    [this.#form, this.#fields] = [form, form.elements];
    form.onsubmit = (event) => {
      event.preventDefault();
      onSubmit();
    };
    form.oninput = ({ target }) => this.#recordEdit(target.name || "text_column");
    for (const name of FILE_FIELDS) {
      const input = this.#fields[name];
      input.closest(".attachment").querySelector("button").onclick = () => {
        this.#setAttachment(name, null);
        this.#recordEdit(name);
        input.focus();
      };
    }
  }

  get hasEdits() {
    return this.#edits.size > 0;
  }

  getEdits() {
    return new Map(this.#edits);
  }

  // Lets the server's values replace `edits`, except in fields that were edited again since.
  clearEdits(edits) {
    for (const [name, count] of edits) if (this.#edits.get(name) === count) this.#edits.delete(name);
    this.#renderedKey = null;
  }

  hide() {
    this.#form.hidden = true;
  }

  findControl(name) {
    const field = this.#fields[name];
    return field?.querySelector("input") ?? field;
  }

  submitDateOrder(value) {
    this.#fields.date_order.value = value;
    this.#form.requestSubmit();
  }

  #recordEdit(name) {
    this.#edits.set(name, (this.#edits.get(name) ?? 0) + 1);
    // The column names depend on these fields, and the group names on the columns.
    if (["sheet", "encoding", "header"].includes(name)) {
      this.#form.querySelector(".column-options").replaceChildren();
      this.#edits.delete("text_column");
      this.#fields.text_column.hidden = this.#fields.nested.closest("label").hidden;
    }
    if (["sheet", "group_column", "earlier_file"].includes(name)) {
      this.#fields.compare.value = this.#fields.compare_with.value = "";
      this.#form.querySelector(".comparison").hidden = true;
    }
    this.#renderButton();
  }

  // Fills the form from the server's status, so that a reload keeps the options.
  render(status, fileName) {
    const { completed_rows: _completedRows, ...formData } = status;
    const key = JSON.stringify(formData);
    if (key === this.#renderedKey) return;
    [this.#status, this.#renderedKey, this.#form.hidden] = [status, key, false];
    const { options, columns, error_field: errorField } = status;
    const isUnique = (name) => name && columns.indexOf(name) === columns.lastIndexOf(name);
    const columnChoices = columns.map((name, index) => (isUnique(name) ? [name, name] : [String(index + 1), `${name} (column ${index + 1})`]));
    const groupChoices = [["", "No comparison"], ...status.group_names.map((name) => [name, name])];
    const choices = {
      sheet: [["", formatAutomatic(!options.sheet && status.sheet)], ...status.sheets.map((title) => [title, title])],
      compare: options.earlier_file ? groupChoices.with(0, ["", "Automatic"]) : groupChoices,
      ...Object.fromEntries(COLUMN_OPTIONS.map((name) => {
        const detected = !options[name] && (status.report_columns[name] ?? (status.has_report && "none found"));
        return [name, [["", formatAutomatic(detected)], ["none", "None"], ...columns.filter(isUnique).map((column) => [column, column])]];
      })),
    };
    for (const { name, label, help } of status.fields) {
      // An option without a control of its own in index.html gets a text box.
      if (!this.#fields[name]) {
        const input = Object.assign(createElement("input", ""), { name, placeholder: help, title: help, autocomplete: "off" });
        this.#form.querySelector(".other-fields").append(createElement("label", "", `${label} `, input));
      }
      if (name === "compare") this.#setValue(name, options.compare?.[0], choices.compare);
      else if (name !== "text_column") this.#setValue(name, [options[name] ?? []].flat().join(", "), choices[name]);
    }
    this.#setValue("compare_with", options.compare?.[1], choices.compare);
    for (const name of FILE_FIELDS) if (!this.#edits.has(name)) this.#setAttachment(name, options[name]);
    this.#renderTextColumns(columnChoices);

    const isSuggested = (name) => errorField === name || status.warning_fields.includes(name);
    const isNestedFormat = JSON_FILE.test(fileName) || PARQUET_FILE.test(fileName);
    const visibility = {
      nested: isNestedFormat || (errorField === "text_column" && !columns.length) || status.warning_fields.includes("text_column"),
      sheet: status.sheets.length > 1,
      encoding: !WORKBOOK_FILE.test(fileName) && !PARQUET_FILE.test(fileName),
      header: !isNestedFormat && !status.is_results_file && "header" in options,
      date_order: false,
    };
    for (const [name, isApplicable] of Object.entries(visibility)) {
      this.#fields[name].closest("label").hidden = !(isApplicable || this.#fields[name].value || isSuggested(name));
    }
    this.#fields.text_column.hidden = !columns.length && this.#fields.nested.closest("label").hidden;
    this.#form.querySelector(".comparison").hidden = status.group_names.length < 2 && !options.compare;
    for (const node of this.#form.querySelectorAll(".raw-texts")) node.hidden = status.is_results_file;
    this.#renderButton();
  }

  #setValue(name, value, choices) {
    const field = this.#fields[name];
    if (choices) setOptions(field, choices, this.#edits.has(name) ? field.value : value ?? "");
    else if (!this.#edits.has(name)) field.value = value;
  }

  #setAttachment(name, fileName) {
    const input = this.#fields[name];
    const note = input.closest(".attachment").querySelector("p");
    [input.value, input.dataset.fileName, note.hidden] = ["", fileName ?? "", !fileName];
    note.querySelector("bdi").textContent = fileName;
  }

  #renderTextColumns(choices) {
    const { options, text_columns: textIndices } = this.#status;
    const values = choices.map(([value]) => value);
    const detectedColumns = values.filter((_, index) => textIndices.includes(index));
    this.#setValue("nested", options.text_column?.filter((name) => !values.includes(name)).join(", ") ?? "");
    if (this.#edits.has("text_column")) return;
    this.#detectedColumns = JSON.stringify(options.text_column ? [] : detectedColumns);
    setChildren(this.#form.querySelector(".column-options"), choices.map(([value, label]) => {
      const checked = detectedColumns.includes(value) || Boolean(options.text_column?.includes(value));
      return createElement("label", "", Object.assign(createElement("input", ""), { type: "checkbox", value, checked }), createElement("bdi", "", label));
    }));
  }

  #renderButton() {
    const { results, state, error_field: errorField } = this.#status;
    const button = this.#form.querySelector(".start");
    if (results) button.textContent = this.changesAnalysis(results.options) ? "Analyse again" : "Update report";
    else button.textContent = state === "failed" ? "Analyse file" : "Analyse again";
    button.classList.toggle("primary", this.hasEdits || (state === "failed" && errorField !== "date_order"));
    // Either both groups are chosen, or neither.
    this.#fields.compare.required = Boolean(this.#fields.compare_with.value);
    this.#fields.compare_with.required = Boolean(this.#fields.compare.value);
  }

  readOptions() {
    const fields = this.#fields;
    const options = Object.fromEntries(this.#status.fields.map(({ name, is_list: isList }) => [name, this.#readOption(name, isList)]));
    for (const name of FILE_FIELDS) options[name] = fields[name].files[0]?.name ?? (fields[name].dataset.fileName || null);
    return options;
  }

  #readOption(name, isList) {
    const field = this.#fields[name];
    if (name === "compare") return field.value ? [field.value, this.#fields.compare_with.value] : null;
    if (name === "header") return JSON.parse(field.value || null);
    if (name !== "text_column") return isList ? nullIfEmpty(parseList(field)) : field.value.trim() || null;
    const checkedColumns = [...field.querySelectorAll(":checked")].map(({ value }) => value);
    // Do not send detected columns back, because naming a column also changes header detection.
    const explicitColumns = JSON.stringify(checkedColumns) === this.#detectedColumns ? [] : checkedColumns;
    return nullIfEmpty([...explicitColumns, ...parseList(this.#fields.nested)]);
  }

  // Returns [field name, file] for each file that was chosen and is not uploaded yet.
  getNewFiles() {
    return FILE_FIELDS.flatMap((name) => [...this.#fields[name].files].map((file) => [name, file]));
  }

  // Returns whether the form differs from `options` in more than the report's options.
  changesAnalysis(options) {
    const reportOptions = this.#status.fields.filter((field) => field.is_report_option).map(({ name }) => name);
    const isChanged = ([name, value]) => !reportOptions.includes(name) && JSON.stringify(value) !== JSON.stringify(options[name]);
    return this.getNewFiles().length > 0 || Object.entries(this.readOptions()).some(isChanged);
  }
}
