// SPDX-License-Identifier: GPL-2.0-or-later
// What all panels share: the source, what it holds, and the state. A panel changes the state with go(), and
// every panel is then asked to update itself.
import {Clock, spanOf} from "./clock.js";
import {hideTip} from "./dom.js";
import {Requests} from "./requests.js";
import {fragmentOf, parseState} from "./state.js";

const WIDEST_BOTH_SIDES = 8;

export class App {
  /** @param {Source} source @param {About} about */
  constructor(source, about) {
    this.source = source;
    this.about = about;
    this.clock = new Clock(about.zones);
    /**
     * Those that any answer has had.
     * @type {Map<string, EventSum>}
     */
    this.events = new Map(about.events.map((event) => [event.name, event]));
    const sampled = about.events.filter(({samples}) => samples > 0);
    this.usualEvent = (sampled.find(({waits}) => !waits) ?? sampled[0] ?? about.events[0])?.name ?? "";
    /**
     * Those of the selection.
     * @type {Marker[]}
     */
    this.markers = [];
    this.state = parseState(location.hash);
    this.requests = new Requests(() => this.state);
    /** @type {{update(): void}[]} */
    this.panels = [];
    addEventListener("popstate", () => this.show(parseState(location.hash)));
  }

  /** @param {State} state */
  show(state) {
    this.state = state;
    hideTip();
    for (const panel of this.panels) panel.update();
  }

  /**
   * With `replace`, it is no step for the browser's Back.
   * @param {Partial<State>} change
   */
  go(change, replace = false) {
    const state = {...this.state, ...change};
    const others = ["from", "to", "last", "baseFrom", "baseTo", "only", "not"];
    // Reading everything was asked of one selection, and the next may be far larger.
    if (others.some((field) => field in change)) state.exact = false;
    if (fragmentOf(state) !== fragmentOf(this.state))
      history[replace ? "replaceState" : "pushState"](null, "", fragmentOf(state));
    this.show(state);
  }

  /** @param {About} about */
  learn(about) {
    this.about = about;
    this.clock = new Clock(about.zones);
    this.usualEvent ||= about.events[0]?.name ?? "";
    for (const event of about.events) this.events.set(event.name, event);
    this.show(this.state);
  }

  get event() {
    return this.state.event || this.usualEvent;
  }

  /** @param {string} event */
  unitOf(event = this.event) {
    return event === "wall" ? "ns" : (this.events.get(event)?.unit ?? "count");
  }

  get history() {
    return spanOf(this.about);
  }

  /**
   * The selection, or else the whole history.
   * @returns {Span}
   */
  get range() {
    const {from, to, last} = this.state;
    const whole = this.history;
    if (last > 0) return {from: Math.max(whole.from, whole.to - last), to: whole.to};
    return to > 0 ? {from, to} : whole;
  }

  /** @returns {Side | null} */
  get base() {
    const {baseFrom, baseTo, baseRun, baseBuild, noBase} = this.state;
    if (baseTo > 0) return {from: baseFrom, to: baseTo, run: baseRun, build: baseBuild};
    return this.source.hasBase && !noBase ? {} : null;
  }

  /**
   * What the timeline shows of a comparison: both sides, unless the selection would be too small in that.
   * @returns {Span | null}
   */
  get bothSides() {
    const {base, range} = this;
    if (!base?.from || !base.to) return null;
    const both = {from: Math.min(base.from, range.from), to: Math.max(base.to, range.to)};
    return both.to - both.from <= WIDEST_BOTH_SIDES * (range.to - range.from) ? both : null;
  }

  /** @returns {Scope} */
  scope(compared = false) {
    const {to, last, run, build, only, not} = this.state;
    const base = compared ? this.base : null;
    const range = to > 0 || last > 0 || base?.to ? this.range : {};
    return {event: this.event, now: {...range, run, build}, base, only, not};
  }

  /**
   * Keeps a selection within the history.
   * @param {Span} span
   */
  select({from, to}) {
    const whole = this.history;
    const length = to - from;
    const start = Math.round(Math.max(whole.from, Math.min(from, whole.to - length)));
    this.go(
      length >= whole.to - whole.from
        ? {from: 0, to: 0, last: 0}
        : {from: start, to: Math.max(start + 1, Math.round(start + length)), last: 0},
    );
  }

  /** @param {Span} base @param {Span} now */
  compare(base, now, /** @type {Partial<State>} */ more = {}) {
    const sides = {baseFrom: base.from, baseTo: base.to, from: now.from, to: now.to};
    this.go({
      ...sides,
      last: 0,
      run: "",
      build: "",
      baseRun: "",
      baseBuild: "",
      byKind: false,
      order: "",
      ...more,
    });
  }

  /** @param {"only" | "not"} kind @param {string[]} filters */
  addFilters(kind, filters) {
    const other = kind === "only" ? "not" : "only";
    // Filters by one key add up, so a row that is chosen takes the place of the others.
    const stays = (/** @type {string} */ old) =>
      !filters.some(
        (filter) => filter === old || (kind === "only" && filter.split("=")[0] === old.split("=")[0]),
      );
    this.go({
      [kind]: [...this.state[kind].filter(stays), ...filters],
      [other]: this.state[other].filter((old) => !filters.includes(old)),
    });
  }
}
