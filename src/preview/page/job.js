// Reads a job as the form shows it, and words the form's changes as edits. What the form cannot show is
// carried along untouched.

/** @import { Edit, View } from "./api.js" */

/**
 * @typedef {Record<string, unknown>} Block
 * @typedef {{name: string, params?: unknown}} Step `name` is YAML text.
 *
 * @typedef {object} Field
 * @property {string} key Stays the same while the field is edited.
 * @property {string} source
 * @property {number} index Its place among the mappings, or -1.
 * @property {Block} mapping
 * @property {boolean} kept
 */

/** The transform for each type, and the one that also refuses empty values. @type {Record<string, string[]>} */
const CONVERSIONS = {
  integer: ["toInt", "mustToInt"],
  decimal: ["toDecimal"],
  float: ["toFloat", "mustToFloat"],
  boolean: ["toBool", "mustToBool"],
  date: ["toDate"],
  timestamp: ["toTimestamp"],
};
const REQUIRED = "validateRequired";
const WITH_PARAMS = ["toDecimal", "toDate", "toTimestamp"];

/** @type {(tree: unknown) => Block} */
export const block = (tree) => (tree && typeof tree === "object" && !Array.isArray(tree) ? { ...tree } : {});

/** @type {(tree: unknown) => unknown[]} */
const list = (tree) => (Array.isArray(tree) ? tree : tree === undefined || tree === "null" ? [] : [tree]);

/** A scalar's text. @type {(tree: unknown) => string} */
export const text = (tree) =>
  typeof tree !== "string" || tree === "null" ? "" : tree.startsWith('"') ? JSON.parse(tree) : tree;

/** @type {(value: string) => string} */
const scalar = (value) => JSON.stringify(value);

/** @type {(tree: unknown) => string} */
function yaml(tree) {
  if (typeof tree === "string") return tree;
  if (Array.isArray(tree)) return `[${tree.map(yaml).join(", ")}]`;
  return `{${Object.entries(block(tree)).map(([key, value]) => `${scalar(key)}: ${yaml(value)}`).join(", ")}}`;
}

/** Without a `tree`, this removes. @type {(path: Edit["path"], tree?: unknown) => Edit} */
const put = (path, tree) => ({ path, yaml: tree === undefined ? undefined : yaml(tree) });

/** @type {(at: number, field: Field) => Edit} */
const insertMapping = (at, field) => ({ ...put(["mappings", at], field.mapping), insert: true });

/** Sets a text, or removes it if it is empty. @type {(path: Edit["path"], value: string) => Edit[]} */
export const setText = (path, value) => [put(path, value.trim() ? scalar(value) : undefined)];

/** @type {(step: Step, name: string | undefined) => boolean} */
const is = (step, name) => text(step.name).toLowerCase() === name?.toLowerCase();

/** @param {Step} step */
function typeOf(step) {
  const values = Object.values(block(block(step.params).values));
  const isFlag = (/** @type {unknown} */ value) => /^(true|false|null)$/.test(String(value));
  if (is(step, "lookup") && values.length > 0 && values.every(isFlag)) return "boolean";
  return Object.keys(CONVERSIONS).find((type) => CONVERSIONS[type].some((name) => is(step, name))) ?? "";
}

/** A mapping's transforms, around the one that converts. */
export class Chain {
  /** @param {Block} mapping */
  constructor(mapping) {
    /** @type {Step[]} */
    const steps = list(mapping.transform).map((item) => {
      const [name, params] = Object.entries(block(item))[0] ?? [];
      return name === undefined ? { name: String(item) } : { name: scalar(name), params };
    });
    const takesParams = (/** @type {Step} */ step) => steps.length === 1 || WITH_PARAMS.some((name) => is(step, name));
    const owner = steps.find((step) => step.params === undefined && takesParams(step));
    if (owner) owner.params = mapping.params;
    /** The mapping's params, where they are for a step that the form does not know. */
    this.looseParams = owner ? undefined : mapping.params;
    this.steps = steps;
    this.conversion = steps.findLast(typeOf);
  }

  get type() {
    return this.conversion ? typeOf(this.conversion) : "";
  }

  set type(type) {
    const { required, layout, conversion } = this;
    const step = type ? { name: CONVERSIONS[type][0] } : undefined;
    this.steps = (conversion ? this.steps.map((own) => (own === conversion ? step : own)) : [...this.steps, step])
      .filter((own) => own !== undefined);
    this.conversion = step;
    this.required = required;
    if (type === "date" || type === "timestamp") this.layout = layout;
  }

  get required() {
    return this.steps.some((step) => is(step, REQUIRED) || is(step, CONVERSIONS[this.type]?.[1]));
  }

  set required(required) {
    const [lenient, strict] = CONVERSIONS[this.type] ?? [];
    const { conversion } = this;
    const hasStrictForm = conversion && strict && (is(conversion, lenient) || is(conversion, strict));
    if (hasStrictForm) conversion.name = required ? strict : lenient;
    if (!required) this.steps = this.steps.filter((step) => !is(step, REQUIRED));
    else if (!this.required) this.steps.push({ name: REQUIRED });
  }

  get layout() {
    return text(block(this.conversion?.params).inputFormat);
  }

  set layout(layout) {
    const params = block(this.conversion?.params);
    if (layout) params.inputFormat = scalar(layout);
    else delete params.inputFormat;
    if (this.conversion) this.conversion.params = Object.keys(params).length > 0 ? params : undefined;
  }

  /** The names of the steps that the form has no control for. */
  get others() {
    const others = this.steps.filter((step) => step !== this.conversion && !is(step, REQUIRED));
    return others.map((step) => text(step.name).split(":")[0]);
  }

  /** The mapping's `transform` and `params`. */
  written() {
    const { steps, looseParams } = this;
    if (steps.length === 1 && looseParams === undefined) return { transform: steps[0].name, params: steps[0].params };
    const items = steps.map((step) => {
      const mightClaim = looseParams !== undefined && WITH_PARAMS.some((name) => is(step, name));
      const params = step.params ?? (mightClaim ? {} : undefined);
      return params === undefined ? step.name : { [text(step.name)]: params };
    });
    return { transform: items.length > 0 ? items : undefined, params: looseParams };
  }
}

/**
 * Several mappings may have one source. Each keeps its key while its target stays, or else takes the first free one.
 * @param {Block[]} mappings
 * @param {Field[]} before
 * @returns {Field[]}
 */
function withKeys(mappings, before) {
  const identity = (/** @type {Block} */ { source, target }) => yaml([scalar(text(source)), scalar(text(target))]);
  const known = new Map(before.map((field) => [identity(field.mapping), field.key]));
  const keys = mappings.map((mapping) => {
    const key = known.get(identity(mapping));
    known.delete(identity(mapping));
    return key;
  });
  const taken = new Set(keys);
  return mappings.map((mapping, index) => {
    const source = text(mapping.source);
    let use = 1;
    while (taken.has(`${use} ${source}`)) use += 1;
    const key = keys[index] ?? `${use} ${source}`;
    taken.add(key);
    return { key, source, index, mapping, kept: true };
  });
}

export class Job {
  /**
   * @param {View} view
   * @param {Field[]} before The fields that the form had, so that a dropped one keeps its place and its settings.
   */
  constructor(view, before) {
    this.tree = block(view.tree);
    const mappings = list(this.tree.mappings).map(block);
    this.isRemap = mappings.some((mapping) => "from" in mapping);
    this.keepsUnmapped = text(this.tree.keepUnmapped).toLowerCase() === "true";
    this.mappingCount = mappings.length;
    this.inputIsOpen = view.input?.open ?? false;
    this.keys = list(block(this.tree.dedup).keys).map(text);

    /** @type {Field[]} */
    this.fields = withKeys(mappings, before);
    const roots = new Set(this.fields.flatMap(({ source }) => [source, source.split(".")[0]]));
    const targets = new Set(mappings.map((mapping) => text(mapping.target)));
    const inputs = (this.inputs = new Set(view.input?.fields));
    const kept = this.keepsUnmapped || mappings.length === 0;
    const present = new Set(this.fields.map((field) => field.key));
    const add = (/** @type {Field} */ field, /** @type {number} */ at) => {
      if (!present.has(field.key)) this.fields.splice(at, 0, { ...field, index: -1, kept });
      present.add(field.key);
    };
    before.forEach((field, at) => {
      const exists = inputs.has(field.source) || inputs.has(field.source.split(".")[0]) || targets.has(field.source);
      if (exists && !kept) add(field, at);
    });
    for (const source of [...inputs].filter((name) => !roots.has(name))) {
      const mapping = { source: scalar(source), target: scalar(source) };
      add({ key: `1 ${source}`, source, index: -1, mapping, kept }, this.fields.length);
    }
  }

  /**
   * The field's place among the mappings, and the edits that give it one if it passes without.
   * @param {Field} field
   * @returns {[number, Edit[]]}
   */
  #place(field) {
    if (field.index >= 0) return [field.index, []];
    const all = this.fields.filter((own) => own.kept);
    const edits = all.flatMap((own, at) => (own.index < 0 ? [insertMapping(at, own)] : []));
    // Records past the sample may have more fields, which must go on passing.
    if (this.mappingCount === 0 && this.inputIsOpen) edits.push(put(["keepUnmapped"], "true"));
    return [all.indexOf(field), edits];
  }

  /**
   * A mapping reads an earlier target before an input field of that name, which is not what a form's user means.
   * @param {string} target
   * @param {Field} above
   * @param {Field} below
   */
  #refuseHiding(target, above, below) {
    if (target === below.source && target !== above.source && this.inputs.has(target)) {
      throw new Error(`“${above.source}” cannot be named “${target}”: the input's “${target}” would then get its values.`);
    }
  }

  /** Whether taking its mapping away would drop a field. @param {Field} field */
  canDrop(field) {
    const passes = this.keepsUnmapped || (this.mappingCount === 0 && this.inputIsOpen);
    return !passes && this.fields.some((other) => other.kept && other !== field);
  }

  /** @type {(field: Field, kept: boolean) => Edit[]} */
  keep(field, kept) {
    if (kept === field.kept || (!kept && !this.canDrop(field))) return [];
    if (kept) {
      const earlier = this.fields.slice(0, this.fields.indexOf(field)).filter((other) => other.kept);
      earlier.forEach((other) => this.#refuseHiding(text(other.mapping.target), other, field));
      return [insertMapping(earlier.length, field)];
    }
    const [at, edits] = this.#place(field);
    return [...edits, put(["mappings", at]), ...this.useAsKey(text(field.mapping.target), false)];
  }

  /** @type {(field: Field, name: string) => Edit[]} */
  rename(field, name) {
    const later = this.fields.slice(this.fields.indexOf(field) + 1);
    if (name !== text(field.mapping.target)) {
      later.filter((other) => other.kept).forEach((other) => this.#refuseHiding(name, field, other));
    }
    const [at, edits] = this.#place(field);
    const old = text(field.mapping.target);
    const keys = this.keys.includes(old) ? this.#setKeys(this.keys.map((key) => (key === old ? name : key))) : [];
    return [...edits, put(["mappings", at, "target"], scalar(name)), ...keys];
  }

  /** @type {(field: Field, change: Partial<Pick<Chain, "type" | "required" | "layout">>) => Edit[]} */
  transform(field, change) {
    const [at, edits] = this.#place(field);
    const { transform, params } = Object.assign(new Chain(field.mapping), change).written();
    return [...edits, put(["mappings", at, "transform"], transform), put(["mappings", at, "params"], params)];
  }

  /** @type {(name: string, used: boolean) => Edit[]} */
  useAsKey(name, used) {
    if (used === this.keys.includes(name)) return [];
    return this.#setKeys(used ? [...this.keys, name] : this.keys.filter((key) => key !== name));
  }

  /** @param {string[]} keys */
  #setKeys(keys) {
    return [keys.length > 0 ? put(["dedup", "keys"], keys.map(scalar)) : put(["dedup"])];
  }
}
