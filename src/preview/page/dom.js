// Builds elements. Strings only ever become text nodes, so no data can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function control(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

/** @param {string} id */
export const part = (id) => control(id, HTMLElement);

/**
 * Leaves the children alone if they are these already, which keeps the focus and a click that has begun.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  [...parent.children].forEach((child) => wanted.has(/** @type {HTMLElement} */ (child)) || child.remove());
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Offers `options`, and also the chosen value if it is not among them.
 * @param {HTMLSelectElement} select
 * @param {Record<string, string>} options Labels by value.
 * @param {string} chosen
 */
export function offer(select, options, chosen) {
  const all = Object.entries(Object.hasOwn(options, chosen) ? options : { ...options, [chosen]: chosen });
  if (all.map(([value]) => value).join() !== [...select.options].map((option) => option.value).join()) {
    select.replaceChildren(...all.map(([value, label]) => make("option", { value }, label)));
  }
  select.value = chosen;
}

/** The inputs with typing that is not committed yet. @type {Set<HTMLElement>} */
const waiting = new Set();

/**
 * Calls `commit` when typing pauses or ends.
 * @param {HTMLInputElement | HTMLTextAreaElement} input
 * @param {() => void} commit
 */
export function onTyped(input, commit) {
  let timer = 0;
  const flush = () => waiting.delete(input) && commit();
  input.addEventListener("input", () => {
    waiting.add(input);
    clearTimeout(timer);
    timer = window.setTimeout(flush, 200);
  });
  input.addEventListener("change", flush);
}

/**
 * Shows `value`, unless the user is typing there.
 * @param {HTMLInputElement} input
 * @param {string} value
 */
export function fill(input, value) {
  if (document.activeElement !== input && !waiting.has(input)) input.value = value;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
