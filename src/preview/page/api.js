// The server's routes, and the shapes of its answers. Addresses are relative, so they carry the token.

/**
 * @typedef {{name: string, size: number | null}} FileInfo
 * @typedef {{file: FileInfo | null, job: string, uploadLimit: number}} Session
 * @typedef {[kind: string, text: string]} Cell
 * @typedef {{fields: string[], columns: number, rows: Cell[][], count: number, open?: boolean}} Table
 * @typedef {{line: number, reasons: string[], record: string[]}} Rejection
 * @typedef {Record<string, number>} Counts
 * @typedef {{output: Table, rejections: Rejection[], counts: Counts, sample: boolean, halts: boolean}} Result
 * @typedef {{line: number | null, message: string, hint: string | null}} Problem
 * @typedef {{path: (string | number)[], yaml?: string, insert?: boolean}} Edit
 *
 * @typedef {object} View
 * @property {string} job
 * @property {unknown} tree The job, with each scalar as its YAML text; null if it is not YAML.
 * @property {Table | null} input
 * @property {Result | null} result
 * @property {Problem[]} problems
 * @property {string[]} warnings
 */

/**
 * @param {string} route
 * @param {BodyInit} [body]
 */
async function ask(route, body) {
  const response = await fetch(route, { method: body === undefined ? "GET" : "POST", body }).catch(() => {
    throw new Error("colander does not answer. If it has ended, start “colander preview” again.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @type {() => Promise<Session>} */
export const session = () => ask("session");

/** @type {(file: File) => Promise<Session>} */
export const upload = (file) => ask(`upload/${encodeURIComponent(file.name)}`, file);

/** @type {(job: string) => Promise<{job: string, failure?: string, warnings?: string[]}>} */
export const infer = (job) => ask("infer", JSON.stringify({ job }));

/** @type {(job: string, edits: Edit[]) => Promise<View>} */
export const preview = (job, edits) => ask("preview", JSON.stringify({ job, edits }));

/** @type {(job: string, format: string) => Promise<{name: string, counts: Counts, warnings: string[]}>} */
export const runInFull = (job, format) => ask(`export/${format}`, JSON.stringify({ job }));
