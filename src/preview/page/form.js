// The job as a form. Its controls are kept from one view to the next, and only their values change.

import { arrange, control, fill, make, offer, onTyped, part } from "./dom.js";
import { Chain, Job, block, setText, text } from "./job.js";

/** @import { Edit, View } from "./api.js" */
/** @import { Field } from "./job.js" */

const TYPES = {
  "": "As it is",
  integer: "Integer",
  decimal: "Decimal",
  boolean: "Boolean",
  date: "Date",
  timestamp: "Timestamp",
};
const STRATEGIES = { first: "Keep the first of them", last: "Keep the last of them" };
const MODES = {
  halt: "Stop, and write nothing",
  skip: "Leave it out, and go on",
  collect: "List all such rows, and write nothing",
};
const SHOWN = ["source", "mappings", "filter", "dedup", "errorHandling"];

/** @type {Record<string, string>} */
const DATES = {
  "02/01/2006": "31/12/2024",
  "01/02/2006": "12/31/2024",
  "02.01.2006": "31.12.2024",
  "02-01-2006": "31-12-2024",
  "01-02-2006": "12-31-2024",
  "02/01/06": "31/12/24",
  "01/02/06": "12/31/24",
  "02.01.06": "31.12.24",
  "02-Jan-06": "31-Dec-24",
  "Jan 2, 2006": "Dec 31, 2024",
};
const CLOCKS = { "15:04": "23:59", "15:04:05": "23:59:59", "3:04 PM": "11:59 PM", "3:04:05 PM": "11:59:59 PM" };
const TIMESTAMPS = Object.fromEntries(
  Object.entries(DATES).flatMap(([date, day]) =>
    Object.entries(CLOCKS).map(([clock, time]) => [`${date} ${clock}`, `${day} ${time}`]),
  ),
);

/**
 * Edits wait for those before them, so each is worded only in its turn, from the job as it is by then.
 * @typedef {(word: () => Edit[]) => void} Submit
 */

export class Form {
  /** @type {Job | undefined} */
  #job;
  /** @type {Map<string, {element: HTMLElement, show: (field: Field, job: Job) => void}>} */
  #rows = new Map();
  /** @type {Map<string, HTMLElement>} */
  #chips = new Map();
  #filter = control("filter", HTMLInputElement);
  #strategy = control("strategy", HTMLSelectElement);
  #mode = control("mode", HTMLSelectElement);
  #submit;

  /** @param {Submit} submit */
  constructor(submit) {
    this.#submit = submit;
    /** @type {(path: string[], value: string) => void} */
    const set = (path, value) => submit(() => setText(path, value));
    onTyped(this.#filter, () => set(["filter"], this.#filter.value));
    this.#strategy.onchange = () => set(["dedup", "strategy"], this.#strategy.value);
    this.#mode.onchange = () => set(["errorHandling", "mode"], this.#mode.value);
    part("skip").onclick = () => set(["errorHandling", "mode"], "skip");
  }

  /** Forgets the dropped fields, which belong to the job that they were dropped from. */
  reset() {
    this.#job = undefined;
  }

  /** Takes the job that later edits start from. @param {View} view */
  read(view) {
    if (view.tree !== null) this.#job = new Job(view, this.#job?.fields ?? []);
  }

  /** @param {View} view */
  show(view) {
    control("form", HTMLFieldSetElement).disabled = view.tree === null;
    const job = this.#job;
    if (!job) return;
    const fields = job.isRemap ? [] : job.fields;
    this.#rows = new Map(fields.map(({ key, source }) => [key, this.#rows.get(key) ?? this.#row(key, source)]));
    fields.forEach((field) => this.#rows.get(field.key)?.show(field, job));
    arrange(part("fields"), [...this.#rows.values()].map((row) => row.element));
    part("remap").hidden = !job.isRemap;

    const targets = fields.filter((field) => field.kept).map((field) => text(field.mapping.target));
    const names = new Set([...(job.isRemap ? (view.result?.output.fields ?? []) : targets), ...job.keys]);
    this.#chips = new Map([...names].map((name) => [name, this.#chips.get(name) ?? this.#chip(name)]));
    this.#chips.forEach((chip, name) => (chip.ariaPressed = String(job.keys.includes(name))));
    arrange(part("keys"), [...this.#chips.values()]);

    fill(this.#filter, text(job.tree.filter));
    offer(this.#strategy, STRATEGIES, text(block(job.tree.dedup).strategy).toLowerCase() || "first");
    this.#strategy.hidden = job.keys.length === 0;
    const mode = text(block(job.tree.errorHandling).mode).toLowerCase();
    offer(this.#mode, MODES, mode || (job.isRemap ? "collect" : "halt"));
    const more = Object.keys(job.tree).filter((key) => !SHOWN.includes(key));
    part("more").textContent = more.length > 0 ? `The YAML also sets ${more.join(", ")}.` : "";
  }

  /** @param {string} name */
  #chip(name) {
    const onclick = () => this.#submit(() => this.#job?.useAsKey(name, !this.#job.keys.includes(name)) ?? []);
    return make("button", { onclick }, name);
  }

  /**
   * @param {string} key
   * @param {string} source
   */
  #row(key, source) {
    const keep = make("input", { type: "checkbox", ariaLabel: `Keep ${source}` });
    const name = make("input", { ariaLabel: `Name of ${source}`, placeholder: source, spellcheck: false });
    const type = make("select", { ariaLabel: `Type of ${source}` });
    const required = make("input", { type: "checkbox", ariaLabel: `Require ${source}` });
    const layout = make("select", { className: "layout", ariaLabel: `Layout of ${source}` });
    const note = make("small");
    const element = make("div", { className: "field" }, keep, name, type, required, note, layout);

    /** @type {<Value>(value: Value, word: (job: Job, field: Field, value: Value) => Edit[]) => void} */
    const edit = (value, word) =>
      this.#submit(() => {
        const field = this.#job?.fields.find((own) => own.key === key);
        return this.#job && field ? word(this.#job, field, value) : [];
      });
    /** @type {(change: Parameters<Job["transform"]>[1]) => void} */
    const transform = (change) => edit(change, (job, field) => (field.kept ? job.transform(field, change) : []));
    keep.onchange = () => edit(keep.checked, (job, field, kept) => job.keep(field, kept));
    onTyped(name, () => edit(name.value || source, (job, field, to) => (field.kept ? job.rename(field, to) : [])));
    type.onchange = () => transform({ type: type.value });
    required.onchange = () => transform({ required: required.checked });
    layout.onchange = () => transform({ layout: layout.value });

    /** @type {(field: Field, job: Job) => void} */
    const show = (field, job) => {
      const chain = new Chain(field.mapping);
      const target = text(field.mapping.target);
      element.classList.toggle("dropped", !field.kept);
      keep.checked = field.kept;
      keep.disabled = field.kept && !job.canDrop(field);
      name.disabled = type.disabled = required.disabled = !field.kept;
      fill(name, target);
      offer(type, TYPES, chain.type);
      required.checked = chain.required;
      layout.hidden = !field.kept || !["date", "timestamp"].includes(chain.type);
      if (!layout.hidden) {
        const [iso, layouts] = chain.type === "date" ? ["2024-12-31", DATES] : ["2024-12-31 23:59", TIMESTAMPS];
        const options = Object.entries({ "": iso, ...layouts }).map(([value, sample]) => [value, `from ${sample}`]);
        offer(layout, Object.fromEntries(options), chain.layout);
      }
      note.textContent = [target === source ? "" : `from ${source}`, ...chain.others].filter(Boolean).join(" · ");
      note.title = note.textContent;
    };
    return { element, show };
  }
}
