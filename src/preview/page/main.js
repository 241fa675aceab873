// Ties the page together. The editor's text is the job: the form's edits are made in it by the server.

import * as api from "./api.js";
import { control, counted, make, part } from "./dom.js";
import { Editor } from "./editor.js";
import { Form } from "./form.js";
import { clearResults, fates, showResults } from "./results.js";

const picker = control("picker", HTMLInputElement);
const format = control("format", HTMLSelectElement);
const undo = control("undo", HTMLButtonElement);
const download = control("download", HTMLButtonElement);

/** @type {api.Session} */
let session = { file: null, job: "", uploadLimit: Infinity };
/** @type {api.View | undefined} */
let view;
/** Each text that the job has had, with the present one last. @type {string[]} */
const versions = [];
let queue = Promise.resolve();
let pending = 0;

const editor = new Editor(() => enqueue(async () => void (editor.text !== view?.job && (await refresh()))));
const form = new Form((word) => enqueue(() => refresh(word())));

/**
 * Runs tasks one at a time, so that each starts from what the last one left.
 * @param {() => Promise<void>} task
 */
function enqueue(task) {
  pending += 1;
  document.body.ariaBusy = "true";
  queue = queue
    .then(task)
    .catch((/** @type {Error} */ error) => notify("bad", error.message))
    .then(() => {
      pending -= 1;
      if (pending > 0) return;
      // Sooner, this would put controls back whose edits are still waiting.
      if (view) form.show(view);
      document.body.ariaBusy = "false";
    });
}

/**
 * @param {"" | "good" | "warn" | "bad"} tone
 * @param {string} message Empty takes the notice away.
 */
function notify(tone, message) {
  part("notice").className = `notice ${tone}`;
  part("notice").hidden = !message;
  part("notice-text").textContent = message;
}

/** @param {api.Edit[]} edits */
async function refresh(edits = []) {
  const sent = editor.text;
  view = await api.preview(sent, edits);
  if (editor.text === sent && view.job !== sent) editor.text = view.job;
  if (versions.at(-1) !== view.job) versions.push(view.job);
  undo.disabled = versions.length < 2;
  form.read(view);
  editor.show(view);
  showResults(view);
  notify("", "");
}

/** @param {string} job */
async function start(job) {
  editor.text = job;
  form.reset();
  await refresh();
}

/** @param {string} settings A job whose `source` settings are kept. */
async function infer(settings) {
  notify("", `Reading all of ${session.file?.name} to find its types…`);
  const { job, failure, warnings = [] } = await api.infer(settings);
  await start(job);
  notify(failure ? "bad" : "warn", failure ?? warnings.join("\n"));
}

/** @param {number} bytes */
function sizeOf(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {api.Session} next */
function showSession(next) {
  const { file, uploadLimit } = (session = next);
  ["file", "actions", "bench"].forEach((id) => (part(id).hidden = !file));
  part("welcome").hidden = Boolean(file);
  part("limit").textContent = sizeOf(uploadLimit);
  part("file-name").textContent = file?.name ?? "";
  part("file-size").textContent = file?.size ? sizeOf(file.size) : "";
  document.title = file ? `${file.name} · colander` : "colander";
  clearResults();
}

/** @param {File | undefined} file */
function choose(file) {
  if (!file) return;
  enqueue(async () => {
    if (file.size > session.uploadLimit) {
      const way = "Name it on the command line instead: colander preview FILE";
      throw new Error(`${file.name} is over the limit of ${sizeOf(session.uploadLimit)}. ${way}`);
    }
    // A job from the command line that has found no file yet was waiting for this one.
    const waiting = (session.file?.size ?? null) === null ? editor.text || session.job : "";
    const replaces = !waiting && editor.text !== "";
    notify("", `Loading ${file.name}…`);
    showSession(await api.upload(file));
    await (waiting ? start(waiting) : infer(""));
    if (replaces && part("notice").hidden) notify("", "This file has a new job. Undo brings back the one before.");
  });
}

/** @type {(href: string, name: string) => void} */
const save = (href, name) => make("a", { href, download: name }).click();

download.onclick = () =>
  enqueue(async () => {
    notify("", "Running the job on the whole file…");
    const { name, counts, warnings } = await api.runInFull(editor.text, format.value).catch((error) => {
      throw new Error(`Nothing was downloaded. ${error.message}`);
    });
    save(`download/${encodeURIComponent(name)}`, name);
    const balance = fates(counts).map(({ count, label }) => `${count.toLocaleString("en")} ${label}`);
    const summary = `${name}: ${counted(counts.read, "row")} read, ${balance.join(", ")}.`;
    notify(counts.rejected > 0 || warnings.length > 0 ? "warn" : "good", [summary, ...warnings].join("\n"));
  });

part("save-job").onclick = () =>
  enqueue(async () => save(URL.createObjectURL(new Blob([editor.text], { type: "application/yaml" })), "job.yaml"));

undo.onclick = () =>
  enqueue(async () => {
    if (versions.length > 1) versions.pop();
    editor.text = versions.at(-1) ?? "";
    await refresh();
  });

part("infer").onclick = () => enqueue(() => infer(editor.text));
part("dismiss").onclick = () => notify("", "");
part("choose").onclick = part("change").onclick = () => picker.click();
picker.onchange = () => {
  choose(picker.files?.[0]);
  picker.value = "";
};

document.ondragover = (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  if (event.dataTransfer?.files.length) event.preventDefault();
  choose(event.dataTransfer?.files[0]);
};

enqueue(async () => {
  showSession(await api.session());
  if (session.file) await (session.job ? start(session.job) : infer(""));
});
