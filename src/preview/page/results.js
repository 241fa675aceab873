// The row balance, the input beside the output, and the rejected rows.

import { counted, make, part } from "./dom.js";

/** @import { Cell, Counts, Rejection, Table, View } from "./api.js" */

/** What can become of a row. */
const FATES = { written: "written", filtered: "filtered out", rejected: "rejected", duplicates: "duplicates", merged: "merged" };

/** @param {Counts} counts */
export const fates = (counts) =>
  Object.entries(FATES)
    .filter(([fate]) => counts[fate] > 0 || fate === "written")
    .map(([fate, label]) => ({ fate, count: counts[fate], label }));

/** The input as it was last drawn. Most edits leave it as it is. */
let drawnInput = "";

/** While the job is wrong, its last result stays, dimmed. @param {View} view */
export function showResults({ input, result }) {
  part("results").classList.toggle("stale", !result);
  if (input && JSON.stringify(input) !== drawnInput) showTable("input", input);
  drawnInput = JSON.stringify(input);
  if (!result) return;
  showTable("output", result.output);
  showBalance(result.counts, result.sample);
  showRejections(result.rejections, result.counts.rejected, input?.fields.slice(0, input.columns) ?? []);
  part("halts").hidden = !result.halts;
}

export function clearResults() {
  drawnInput = "";
  const parts = ["input", "input-size", "output", "output-size", "read", "sample", "bar", "legend"];
  parts.forEach((id) => part(id).replaceChildren());
  part("rejects").hidden = true;
}

/**
 * @param {Counts} counts
 * @param {boolean} isSample
 */
function showBalance(counts, isSample) {
  const added = counts.expanded > 0 ? `, ${counts.expanded.toLocaleString("en")} added` : "";
  const ignored = counts.ignored > 0 ? ` Passed over ${counted(counts.ignored, "title, blank or footer row")}.` : "";
  part("read").textContent = `${counted(counts.read, "row")} read${added}`;
  part("sample").textContent =
    (isSample ? "A sample from the start of the file. The download covers all of it." : "The whole file.") + ignored;
  const pieces = fates(counts).filter(({ count }) => count > 0).map(({ fate, count }) => {
    const piece = make("span", { className: fate });
    piece.style.flexGrow = String(count);
    return piece;
  });
  part("bar").replaceChildren(...pieces);
  const legend = fates(counts).map(({ fate, count, label }) =>
    make("li", {}, make("i", { className: fate }), make("strong", {}, count.toLocaleString("en")), ` ${label}`),
  );
  part("legend").replaceChildren(...legend);
}

/** @type {(shown: number, all: number, noun: string) => string} */
const share = (shown, all, noun) => (shown < all ? `first ${shown} of ` : "") + counted(all, noun);

/** @param {Cell} cell */
function cellOf([kind, text]) {
  const shown = kind === "null" ? "null" : text.replace(/\r\n|[\r\n]/g, "↵");
  return make("td", text.length > 24 ? { className: kind, title: text } : { className: kind }, shown);
}

/**
 * @param {string} id
 * @param {HTMLElement[]} heads
 * @param {HTMLElement[][]} rows
 */
function draw(id, heads, rows) {
  const body = make("tbody", {}, ...rows.map((cells) => make("tr", {}, ...cells)));
  part(id).replaceChildren(make("table", {}, make("thead", {}, make("tr", {}, ...heads)), body));
}

/**
 * @param {string} id
 * @param {Table} table
 */
function showTable(id, { fields, columns, rows, count }) {
  const heads = fields.slice(0, columns).map((name, column) => {
    const kinds = [...new Set(rows.map((row) => row[column][0]))].filter((kind) => kind !== "null");
    const kind = kinds.length > 1 ? "mixed" : (kinds[0] ?? "empty");
    return make("th", { scope: "col", className: kind, title: name }, make("span", {}, name), make("small", {}, kind));
  });
  draw(id, heads, rows.map((row) => row.map(cellOf)));
  if (rows.length === 0) part(id).append(make("p", { className: "faint" }, "No rows."));
  part(`${id}-size`).textContent = `${share(rows.length, count, "row")}, ${share(columns, fields.length, "field")}`;
}

/**
 * @param {Rejection[]} rejections
 * @param {number} count
 * @param {string[]} fields The input's.
 */
function showRejections(rejections, count, fields) {
  part("rejects").hidden = count === 0;
  part("rejected-size").textContent = share(rejections.length, count, "row");
  // A record that fits no columns comes as its raw text.
  const hasCells = (/** @type {Rejection} */ { record }) => record.length === fields.length && record.length > 1;
  const columns = rejections.some(hasCells) ? fields : ["As it was read"];
  const row = (/** @type {Rejection} */ rejection) => [
    make("td", {}, String(rejection.line)),
    make("td", { className: "why" }, rejection.reasons.join("\n")),
    ...(hasCells(rejection)
      ? rejection.record.map((text) => cellOf(["text", text]))
      : [make("td", { className: "raw", colSpan: columns.length }, rejection.record.join(" | "))]),
  ];
  const heads = ["Line", "Why", ...columns].map((name) => make("th", { scope: "col" }, make("span", {}, name)));
  draw("rejected", heads, rejections.map(row));
}
