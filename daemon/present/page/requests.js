// SPDX-License-Identifier: GPL-2.0-or-later
// Asking the source. A panel's new question cancels its old one. Where the first answer is a preview, a better
// one is asked for as soon as every panel has had its first.
import {button, element} from "./dom.js";

export class Requests {
  /** @param {() => State} state */
  constructor(state) {
    this.state = state;
    /** @type {Feed[]} */
    this.feeds = [];
    /** @type {(() => void)[]} */
    this.listeners = [];
    /** @type {(() => void)[]} */
    this.waiting = [];
  }

  /** @param {Feed["stage"][]} stages */
  any(...stages) {
    return this.feeds.some(({stage}) => stages.includes(stage));
  }

  changed() {
    if (!this.any("loading")) this.waiting.splice(0).forEach((resume) => resume());
    for (const listener of this.listeners) listener();
  }

  /** @returns {Promise<void>} */
  firstAnswers() {
    return this.any("loading") ? new Promise((resume) => this.waiting.push(resume)) : Promise.resolve();
  }

  stop() {
    for (const feed of this.feeds) feed.stop();
  }
}

/** One panel's answers. */
export class Feed {
  /**
   * @param {Requests} requests
   * @param {HTMLElement} box It is dimmed while it is out of date, and shows a failure in place of its content.
   * @param {boolean} patient It asks only when the others have had their first answers.
   */
  constructor(requests, box, patient = false) {
    this.requests = requests;
    this.box = box;
    this.patient = patient;
    this.failure = element("p", "failure");
    this.failure.setAttribute("role", "alert");
    box.prepend(this.failure);
    this.question = "";
    this.exact = false;
    this.control = new AbortController();
    /** @type {"idle" | "loading" | "following" | "refining"} */
    this.stage = "idle";
    /** @type {Answer | null} */
    this.answer = null;
    /** Why a preview could not be bettered. */
    this.setback = "";
    this.again = () => {};
    requests.feeds.push(this);
  }

  /** @param {Feed["stage"]} stage */
  enter(stage) {
    this.stage = stage;
    this.box.setAttribute("aria-busy", String(stage === "loading" || stage === "following"));
    this.requests.changed();
  }

  /** @param {string} line */
  fail(line) {
    this.answer = null;
    this.box.classList.add("failed");
    this.failure.replaceChildren(
      `${line[0].toUpperCase()}${line.slice(1)}. `,
      button("Try again", this.again, "link"),
    );
  }

  stop() {
    this.control.abort();
    if (this.stage === "loading" || this.stage === "following") this.fail("the query was cancelled");
    this.enter("idle");
  }

  /** For a panel that is hidden. */
  rest() {
    this.control.abort();
    this.question = "";
    this.answer = null;
    this.enter("idle");
  }

  /**
   * Returns whether the question is new.
   * @template {Answer} Kind
   * @param {unknown} question All that the answer depends on.
   * @param {(effort: Effort) => Promise<Kind>} ask
   * @param {(answer: Kind) => void} show
   */
  load(question, ask, show) {
    const {exact} = this.requests.state();
    const known = JSON.stringify(question) === this.question;
    if (known && (this.exact || !exact)) return false;
    this.question = JSON.stringify(question);
    this.exact = exact;
    this.again = () => void this.run(ask, show);
    this.again();
    return true;
  }

  /**
   * @template {Answer} Kind
   * @param {(effort: Effort) => Promise<Kind>} ask
   * @param {(answer: Kind) => void} show
   */
  async run(ask, show) {
    this.control.abort();
    const {signal} = (this.control = new AbortController());
    this.setback = "";
    const take = async (/** @type {Effort["level"]} */ level) => {
      signal.throwIfAborted();
      const answer = await ask({level, signal});
      signal.throwIfAborted();
      this.answer = answer;
      this.box.classList.remove("failed");
      this.failure.replaceChildren();
      show(answer);
    };
    try {
      this.enter(this.patient ? "following" : "loading");
      await Promise.resolve(); // So that the other panels have asked too.
      if (this.patient) await this.requests.firstAnswers();
      await take("quick");
      if (previewOf(this.answer) && (this.exact || this.requests.state().last === 0)) {
        this.enter("refining");
        await this.requests.firstAnswers();
        await take(this.exact ? "exact" : "refined");
      }
    } catch (error) {
      if (signal.aborted) return;
      const line = error instanceof Error ? error.message : String(error);
      if (this.stage === "refining") this.setback = line;
      else this.fail(line);
    }
    this.enter("idle");
  }
}

/** @param {Answer | null} answer */
export const previewOf = (answer) => answer?.preview ?? answer?.comparison?.base.preview;
