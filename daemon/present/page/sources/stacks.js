// SPDX-License-Identifier: GPL-2.0-or-later
// The stacks of an exported page, as html.cpp packed them, and sums over them. Node 0 is the root, and a parent
// comes before its children, so one pass in either direction visits a whole tree.
import {belongsTo} from "../clock.js";
import {isCode} from "../search.js";
import {splitFilter} from "../state.js";

/** @typedef {{seconds: number, nodes: Uint32Array, samples: Float64Array, totals: Float64Array}} Cells */
/** @typedef {Span & {cells: Cells[]}} StoredStep */
/** @typedef {{seconds: number, samples: Float64Array, totals: Float64Array}} Sums */

/**
 * Returns a function that gives the next number each time.
 * @param {string} base64
 */
export async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Response(packed).body?.pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = 0;
  return () => {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      if (at === bytes.length) throw new Error("its stacks stop short");
      const byte = bytes[at++];
      number += (byte & 127) * scale;
      if (!(byte & 128)) return number;
    }
  };
}

/**
 * One event in one step.
 * @param {() => number} next
 * @returns {Cells}
 */
function readCells(next) {
  const seconds = next() / 1e9;
  const count = next();
  const [nodes, samples, totals] = [new Uint32Array(count), new Float64Array(count), new Float64Array(count)];
  for (let leaf = 0, node = 0; leaf < count; leaf++) {
    nodes[leaf] = node += next();
    samples[leaf] = next();
    totals[leaf] = next();
  }
  return {seconds, nodes, samples, totals};
}

export class Stacks {
  /** @param {Exported} data @param {() => number} next */
  constructor(data, next) {
    this.frames = data.frames;
    this.ids = data.frame_ids;
    this.size = next() + 1;
    this.parents = new Uint32Array(this.size);
    this.frameOf = new Uint32Array(this.size);
    this.firstChild = new Uint32Array(this.size);
    this.nextSibling = new Uint32Array(this.size);
    for (let node = 1; node < this.size; node++) {
      const parent = (this.parents[node] = node - next());
      this.frameOf[node] = next();
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    /** @param {ExportedSide | null} side @returns {StoredStep[]} */
    const readSteps = (side) =>
      (side?.steps ?? []).map(([from, to]) => ({
        from,
        to,
        cells: data.now.events.map(() => readCells(next)),
      }));
    this.steps = readSteps(data.now);
    this.baseSteps = readSteps(data.base);
    /** @type {Map<string, ReturnType<Stacks["group"]>>} */
    this.groupings = new Map();
  }

  /** The keys of the frames above the stacks, such as "process". */
  ownerKeys() {
    const owners = this.frames.filter(([, , kind]) => kind === "owner" || kind === "stall");
    return [...new Set(owners.map(([, key]) => key))].filter((key) => key !== "module");
  }

  /**
   * A range that lies inside one step has that step.
   * @param {Side} range
   */
  stepsIn(range) {
    const inside = this.steps.filter((step) => belongsTo(step, range));
    const {from = 0, to = 0} = range;
    return inside.length > 0 ? inside : this.steps.filter((step) => step.from <= from && to <= step.to);
  }

  /**
   * The rows by a key, and the row of each node's own samples. Row 0 is for those that have none.
   * @param {string} key
   */
  group(key) {
    const ofCode = key === "function" || key === "module";
    /** @type {string[][]} */
    const labels = [[]];
    const places = new Map();
    const rowOfFrame = Uint32Array.from(this.frames, (frame) => {
      const [name, module, kind] = frame;
      if (ofCode ? !isCode(frame) && kind !== "remark" : isCode(frame) || module !== key) return 0;
      const row = key === "function" ? [module, name] : [key === "module" ? module || name : name];
      if (!places.has(row.join("\n"))) places.set(row.join("\n"), labels.push(row) - 1);
      return places.get(row.join("\n"));
    });
    const rowOfNode = new Uint32Array(this.size);
    for (let node = 1; node < this.size; node++)
      rowOfNode[node] = rowOfFrame[this.frameOf[node]] || rowOfNode[this.parents[node]];
    return {labels, rowOfNode, outermost: ofCode ? this.outermost(rowOfFrame, labels.length) : null};
  }

  /** @param {string} key */
  grouping(key) {
    const grouping = this.groupings.get(key) ?? this.group(key);
    this.groupings.set(key, grouping);
    return grouping;
  }

  /**
   * By node: whether it has a row that no node above it has. Only these add to a total, so recursion counts once.
   * @param {Uint32Array} rowOfFrame
   * @param {number} rows
   */
  outermost(rowOfFrame, rows) {
    const marks = new Uint8Array(this.size);
    const open = new Uint32Array(rows).fill(1, 0, 1);
    for (let node = this.firstChild[0]; node !== 0;) {
      marks[node] = Number(open[rowOfFrame[this.frameOf[node]]]++ === 0);
      let next = this.firstChild[node];
      for (; next === 0 && node !== 0; node = this.parents[node]) {
        open[rowOfFrame[this.frameOf[node]]]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return marks;
  }

  /**
   * By node: whether it or a node above it has such a frame.
   * @param {(frame: FrameFacts) => boolean} matches
   */
  under(matches) {
    const frames = Uint8Array.from(this.frames, (frame) => Number(matches(frame)));
    const marks = new Uint8Array(this.size);
    for (let node = 1; node < this.size; node++)
      marks[node] = marks[this.parents[node]] | frames[this.frameOf[node]];
    return marks;
  }

  /**
   * By node: whether its own samples match.
   * @param {string} filter
   */
  matching(filter) {
    const [key, value] = splitFilter(filter);
    if (key === "under") return this.under((frame) => isCode(frame) && frame[0] === value);
    const {labels, rowOfNode} = this.grouping(key);
    return Uint8Array.from(rowOfNode, (row) => Number(labels[row].at(-1) === value));
  }

  /**
   * By node: whether its own samples pass. Null if all do.
   * @param {Scope} scope
   */
  passing({only, not}) {
    if (only.length + not.length === 0) return null;
    const passes = new Uint8Array(this.size).fill(1);
    for (const key of new Set(only.map((filter) => splitFilter(filter)[0]))) {
      const any = only
        .filter((filter) => splitFilter(filter)[0] === key)
        .map((filter) => this.matching(filter));
      passes.forEach((_, node) => (passes[node] &= Number(any.some((marks) => marks[node]))));
    }
    for (const filter of not) this.matching(filter).forEach((mark, node) => (passes[node] &= 1 - mark));
    return passes;
  }

  /**
   * One event's samples in some steps, by node, or by the rows that `placeOf` gives those.
   * @param {StoredStep[]} steps
   * @param {number} event
   * @param {Uint8Array | null} passes
   * @param {ArrayLike<number>} [placeOf]
   * @returns {Sums}
   */
  ownSums(steps, event, passes, placeOf, places = this.size) {
    const sums = {seconds: 0, samples: new Float64Array(places), totals: new Float64Array(places)};
    for (const step of event < 0 ? [] : steps) {
      const {seconds, nodes, samples, totals} = step.cells[event];
      sums.seconds += seconds;
      for (let leaf = 0; leaf < nodes.length; leaf++) {
        if (passes && !passes[nodes[leaf]]) continue;
        const place = placeOf ? placeOf[nodes[leaf]] : nodes[leaf];
        sums.samples[place] += samples[leaf];
        sums.totals[place] += totals[leaf];
      }
    }
    return sums;
  }

  /**
   * By node, with all below it.
   * @param {Sums} own
   * @returns {Sums}
   */
  withCallees(own) {
    const [samples, totals] = [own.samples.slice(), own.totals.slice()];
    for (let node = this.size - 1; node > 0; node--) {
      samples[this.parents[node]] += samples[node];
      totals[this.parents[node]] += totals[node];
    }
    return {seconds: own.seconds, samples, totals};
  }
}
