// The job as text, with line numbers, and its problems on their lines.

import { control, make, onTyped, part } from "./dom.js";

/** @import { Problem, View } from "./api.js" */

/** Messages put names between backticks. @param {string} message */
const withCode = (message) =>
  message.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? make("code", {}, piece) : piece));

export class Editor {
  #area = control("yaml", HTMLTextAreaElement);
  #gutter = part("gutter");
  /** @type {Problem[]} */
  #problems = [];

  /** @param {() => void} changed */
  constructor(changed) {
    onTyped(this.#area, changed);
    this.#area.addEventListener("input", () => this.#number());
    this.#area.onscroll = () => (this.#gutter.scrollTop = this.#area.scrollTop);
    part("show-form").onclick = () => this.#reveal(false);
    part("show-yaml").onclick = () => this.#reveal(true);
  }

  get text() {
    return this.#area.value;
  }

  set text(text) {
    this.#area.value = text;
    this.#number();
  }

  /** @param {View} view */
  show({ problems, warnings }) {
    this.#problems = problems;
    this.#number();
    const item = (/** @type {Problem} */ { line, message, hint }) => {
      const place = line ? [make("button", { onclick: () => this.#goTo(line) }, `Line ${line}`)] : [];
      const words = make("span", {}, ...withCode(message), make("small", {}, ...withCode(hint ?? "")));
      return make("li", { className: "bad" }, ...place, words);
    };
    const warned = warnings.map((warning) => make("li", { className: "warn" }, make("span", {}, ...withCode(warning))));
    part("problems").replaceChildren(...problems.map(item), ...warned);
  }

  /** @param {boolean} shown */
  #reveal(shown) {
    part("editor").hidden = !shown;
    part("form").hidden = shown;
    part("show-yaml").ariaPressed = String(shown);
    part("show-form").ariaPressed = String(!shown);
  }

  #number() {
    const messages = new Map(this.#problems.map((problem) => [problem.line, problem.message]));
    const numbers = document.createDocumentFragment();
    this.text.split("\n").forEach((_, index) => {
      const title = messages.get(index + 1) ?? "";
      numbers.append(make("div", { className: title ? "bad" : "", title }, String(index + 1)));
    });
    this.#gutter.replaceChildren(numbers);
    this.#gutter.scrollTop = this.#area.scrollTop;
  }

  /** @param {number} line */
  #goTo(line) {
    this.#reveal(true);
    const lines = this.text.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, above) => sum + above.length + 1, 0);
    this.#area.focus();
    this.#area.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    this.#area.scrollTop = (line - 4) * parseFloat(getComputedStyle(this.#area).lineHeight);
  }
}
