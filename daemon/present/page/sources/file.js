// SPDX-License-Identifier: GPL-2.0-or-later
// The figures of an exported page. It adds them up by itself, but it judges nothing: every verdict is one that
// pmcctl wrote into the file.
import {belongsTo, epochOf, isoOf, spanOf} from "../clock.js";
import {printable} from "../words.js";
import {arranged, figuresOf} from "./rows.js";
import {neighboursOf, visibleTree} from "./trees.js";

const MOST_SERIES = 8;

/** @param {Iterable<number>} numbers */
function sumOf(numbers) {
  let sum = 0;
  for (const number of numbers) sum += number;
  return sum;
}

/** @implements {Source} */
export class FileSource {
  /** @param {Exported} data @param {import("./stacks.js").Stacks} stacks */
  constructor(data, stacks) {
    this.served = false;
    this.hasBase = data.base !== null;
    this.data = data;
    this.stacks = stacks;
  }

  /** @param {Scope} scope */
  open(scope) {
    const event = this.data.now.events.findIndex(({name}) => name === scope.event);
    if (event < 0) throw new Error(`this file has no event '${scope.event}'; choose another`);
    const {base} = scope;
    const baseSteps = base && (base.to ? this.stacks.stepsIn(base) : this.stacks.baseSteps);
    return {event, steps: this.stacks.stepsIn(scope.now), baseSteps, passes: this.stacks.passing(scope)};
  }

  /**
   * The exported diff of just these samples, if there is one.
   * @param {Scope} scope
   * @param {string} by
   */
  judged({event, now, base, only, not}, by) {
    if (!base || only.length + not.length > 0) return undefined;
    const isSame = (/** @type {Side} */ one, /** @type {Side} */ other) =>
      this.stacks.steps.every((step) => belongsTo(step, one) === belongsTo(step, other));
    const judgedPair = this.data.judged_pairs.find(
      (pair) => isSame(now, spanOf(pair)) && isSame(base, spanOf({from: pair.base_from, to: pair.base_to})),
    );
    const tables = base.to ? judgedPair?.tables : isSame(now, {}) ? this.data.verdicts : [];
    return tables?.find((table) => table.event === event && table.by.at(-1) === by);
  }

  /** @param {Scope} scope @param {Change} whole @returns {ComparisonHead} */
  unjudged({now, base}, whole) {
    const flags = (/** @type {Side | null} */ side, /** @type {string} */ prefix) =>
      side?.from && side.to
        ? ` --${prefix}since ${epochOf(side.from)} --${prefix}until ${epochOf(side.to)}`
        : "";
    const warning =
      "this file holds no verdicts for this comparison, so nothing is marked; use pmcctl serve, or " +
      `pmcctl diff${flags(now, "")}${flags(base, "base-")}`;
    const range =
      base?.from && base.to ? {from: isoOf(base.from), to: isoOf(base.to)} : (this.data.base ?? this.data);
    return {per: "second", base: range, whole, notes: [], warnings: [warning]};
  }

  async about() {
    const {events, warnings = []} = this.data.now;
    return {...this.data, events, warnings, keys: [...this.stacks.ownerKeys(), "module", "function"]};
  }

  async builds() {
    return [];
  }

  /** @param {Scope} scope @param {string} by */
  async timeline(scope, by) {
    const {stacks, data} = this;
    const {event, steps, passes} = this.open(scope);
    const {labels, rowOfNode} = stacks.grouping(by);
    const sumsIn = (/** @type {typeof steps} */ some, index = event) =>
      stacks.ownSums(some, index, passes, rowOfNode, labels.length);
    const {totals} = sumsIn(steps);
    const series = [...totals.keys()]
      .filter((row) => row > 0 && totals[row] > 0)
      .sort((a, b) => totals[b] - totals[a])
      .slice(0, MOST_SERIES);
    const bars = steps.map((step) => {
      const sums = sumsIn([step]);
      const shown = series.map((row) => sums.totals[row]);
      return {
        from: isoOf(step.from),
        to: isoOf(step.to),
        active_seconds: sums.seconds,
        samples: sumOf(sums.samples),
        totals: [...shown, Math.max(0, sumOf(sums.totals) - sumOf(shown))],
      };
    });
    const events = data.now.events.map((all, index) => {
      const sums = sumsIn(steps, index);
      return {
        ...all,
        samples: sumOf(sums.samples),
        total: sumOf(sums.totals),
        active_seconds: sums.seconds,
        idle_threads: steps.length === stacks.steps.length && !passes ? all.idle_threads : null,
      };
    });
    return {
      ...data.now,
      events,
      facts: data.now.facts + (data.base ? `\nThe base\n${data.base.facts}` : ""),
      series: series.map((row) => labels[row][0]),
      steps: bars.filter((bar) => bar.active_seconds > 0),
    };
  }

  /** @param {Scope} scope */
  async changes({event, now, only, not}) {
    const fits = (/** @type {RateChange} */ change) =>
      change.event === event && belongsTo(spanOf({from: change.at, to: change.at}), now);
    return {changes: only.length + not.length > 0 ? [] : this.data.changes.filter(fits)};
  }

  /** @param {Scope} scope @param {FlameView} view @returns {Promise<FlameAnswer>} */
  async flame(scope, view) {
    const {stacks} = this;
    const {event, steps, passes} = this.open(scope);
    const own = stacks.ownSums(steps, event, passes);
    const tree = {
      ...visibleTree(stacks, own, view),
      active_seconds: own.seconds,
      frames: stacks.frames,
      frame_ids: stacks.ids,
    };
    const table = [this.judged(scope, "function"), this.judged(scope, "module")].find(
      (each) => each?.frame_rows.length,
    );
    if (!table) return tree;
    const marks = Array(stacks.frames.length).fill(null);
    for (const [frame, row] of table.frame_rows) marks[frame] = table.rows[row];
    return {...tree, comparison: table.comparison, by: table.by, marks};
  }

  /**
   * Each row's samples with those of all that it called.
   * @param {import("./stacks.js").Sums} own
   * @param {string} by
   */
  inclusive(own, by) {
    const {labels, rowOfNode, outermost} = this.stacks.grouping(by);
    const totals = new Float64Array(labels.length);
    const ofNodes = outermost ? this.stacks.withCallees(own).totals : own.totals;
    ofNodes.forEach((total, node) => (totals[rowOfNode[node]] += outermost?.[node] === 0 ? 0 : total));
    return totals;
  }

  /** @param {Scope} scope @param {TableView} view */
  async table(scope, view) {
    const judged = this.judged(scope, view.by);
    if (judged) return arranged(judged, view);
    const {stacks} = this;
    const {events} = this.data.now;
    const {event, steps, baseSteps, passes} = this.open(scope);
    const {labels, rowOfNode, outermost} = stacks.grouping(view.by);
    const byRow = (/** @type {typeof steps} */ some, index = event) =>
      stacks.ownSums(some, index, passes, rowOfNode, labels.length);
    const inclusive = (index = event) => this.inclusive(stacks.ownSums(steps, index, passes), view.by);
    const [own, totals, base] = [byRow(steps), inclusive(), baseSteps && byRow(baseSteps)];
    const whole = [sumOf(own.samples), sumOf(own.totals)];
    // Waiting happens in what a function calls, so it counts with that.
    const others = events.flatMap(({name, waits}, index) =>
      index === event || base
        ? []
        : [{name, ...byRow(steps, index), ...(waits ? {totals: inclusive(index)} : {})}],
    );
    /** @param {number} before @param {number} after @returns {Change} */
    const change = (before, after) => ({
      base: before / (base?.seconds || 1),
      value: after / (own.seconds || 1),
      verdict: "not judged",
    });
    /** @type {Row[]} */
    const rows = [];
    for (let row = 1; row < labels.length; row++) {
      if (!totals[row] && !base?.totals[row] && !others.some((other) => other.totals[row])) continue;
      rows.push(
        Object.assign(figuresOf([own.samples[row], own.totals[row]], whole, own.seconds, events[event]), {
          labels: labels[row],
          inclusive_share: outermost ? totals[row] / (whole[1] || 1) : undefined,
          rates: Object.fromEntries(
            others.map((other) => [other.name, other.totals[row] / (other.seconds || 1)]),
          ),
          change: base ? change(base.totals[row], own.totals[row]) : undefined,
        }),
      );
    }
    const comparison = base ? this.unjudged(scope, change(sumOf(base.totals), whole[1])) : undefined;
    return arranged(
      {by: view.by === "function" ? ["module", "function"] : [view.by], rows, rows_left_out: 0, comparison},
      view,
    );
  }

  /** @param {Scope} scope @param {FunctionName} wanted */
  async calls(scope, wanted) {
    const {steps, passes} = this.open(scope);
    return {
      events: this.data.now.events.map((event, index) => {
        const own = this.stacks.ownSums(steps, index, passes);
        const found = neighboursOf(this.stacks, own, wanted, (part, whole) =>
          figuresOf(part, whole, own.seconds, event),
        );
        return {name: event.name, ...found};
      }),
    };
  }

  /**
   * @param {Scope} scope
   * @param {FunctionName} wanted
   */
  async explain(scope, {name, module}) {
    const {explanation} = this.data;
    if ("error" in explanation) throw new Error(explanation.error);
    const {steps, passes} = this.open(scope);
    const rows = explanation.rows.filter(
      (row) => printable(row.function) === name && printable(row.module) === module,
    );
    if (rows.length > 0 && !passes && steps.length === this.stacks.steps.length)
      return {...explanation, rows};
    throw new Error(
      "an exported page has verdicts only for the hottest functions of its whole range; use pmcctl serve",
    );
  }

  /** @returns {Promise<Annotation>} */
  async annotate() {
    throw new Error("an exported page holds no code; pmcctl serve shows it");
  }

  /** @param {Scope} scope @param {(frame: FrameFacts) => boolean} matches */
  shareUnder(scope, matches) {
    const {event, steps, passes} = this.open(scope);
    const [others, matched] = this.stacks.ownSums(steps, event, passes, this.stacks.under(matches), 2).totals;
    return matched > 0 ? matched / (matched + others) : 0;
  }
}
