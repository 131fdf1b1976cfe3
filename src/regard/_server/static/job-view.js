// The sentences that describe the status of an uploaded file.

import { formatCount } from "./dom.js";

const SKIP_REASONS = {
  no_targets: "had nothing to judge",
  not_found: "mentioned none of the targets",
  empty_text: "had no text",
  empty_target: "had a blank target",
  bad_span: "had wrong offsets",
  too_long: "had too long a text",
  unsupported_language: "could not be judged, being in another language",
};

const listFormat = new Intl.ListFormat("en-GB");

export function describeSource({ sheet, columns, text_columns: textIndices }) {
  const columnNames = textIndices.map((index) => (columns[index] ? `“${columns[index]}”` : String(index + 1)));
  const parts = [
    ...(sheet === null ? [] : [`Sheet “${sheet}”`]),
    ...(textIndices.length ? [`Text from the column${textIndices.length > 1 ? "s" : ""} ${listFormat.format(columnNames)}`] : []),
  ];
  return parts.map((part) => `${part}.`).join(" ");
}

export function describeProgress({ state, completed_rows: completedRows, total_rows: totalRows }, firstSample) {
  if (state === "waiting") return "Waiting for its turn…";
  if (!totalRows) return "Reading the file…";
  if (completedRows === totalRows) return "Writing the results and the report…";
  const minutes = ((Date.now() - firstSample.time) / 60000 / (completedRows - firstSample.completedRows)) * (totalRows - completedRows);
  const remainingTime = minutes < 1 ? "under a minute" : `about ${formatCount(Math.round(minutes), "minute")}`;
  return `${completedRows.toLocaleString("en")} of ${formatCount(totalRows, "row")}${Number.isFinite(minutes) ? `, ${remainingTime} left` : ""}.`;
}

export function describeResultsNote({ state, results }) {
  const corrections = results?.correction_count ? formatCount(results.correction_count, "corrected opinion") : "";
  if (results && state !== "done") return `Your previous results${corrections && `, with ${corrections},`} are still here.`;
  return corrections && `The report and the downloads include ${corrections}.`;
}

export function describeResults({ counts, is_results_file: isResultsFile }) {
  if (isResultsFile) return `Done: this file holds results, so its ${formatCount(counts.prediction_count, counts.prediction_noun)} were taken as they stand, with any corrections.`;
  const { row_count: rowCount, text_count: textCount } = counts;
  const unit = textCount === rowCount ? "row" : "text";
  const inputSize = textCount === rowCount ? formatCount(rowCount, "row") : `${formatCount(textCount, "text")} of ${formatCount(rowCount, "row")}`;
  const skippedSentences = Object.entries(counts.skipped_counts).map(([status, skippedCount]) => ` ${formatCount(skippedCount, unit)} ${SKIP_REASONS[status] ?? status}.`);
  return `Done: ${formatCount(counts.prediction_count, counts.prediction_noun)} in ${inputSize}.${skippedSentences.join("")}`;
}
