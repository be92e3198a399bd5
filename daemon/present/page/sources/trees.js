// SPDX-License-Identifier: GPL-2.0-or-later
// An exported page's flame graphs, and the callers and callees of its functions.
import {isCode, isFunction} from "../search.js";

/** @typedef {import("./stacks.js").Stacks} StoredStacks */
/** @typedef {import("./stacks.js").Sums} NodeSums */
/** A frame, its four figures as a FlameNode has them, and its children. */
/** @typedef {{frame: number, figures: number[], children: () => Branch[]}} Branch */

const LEAST_FLAME_SHARE = 1 / 4000;
const MOST_NEIGHBOURS = 50;

/** @param {StoredStacks} stacks @param {NodeSums} own @returns {Branch} */
function topDown(stacks, own) {
  const all = stacks.withCallees(own);
  /** @param {number} node @returns {Branch} */
  const branch = (node) => ({
    frame: stacks.frameOf[node],
    figures: [all.samples[node], all.totals[node], own.samples[node], own.totals[node]],
    children() {
      const children = [];
      for (let child = stacks.firstChild[node]; child !== 0; child = stacks.nextSibling[child])
        if (all.totals[child] > 0) children.push(branch(child));
      return children;
    },
  });
  return branch(0);
}

/** @param {StoredStacks} stacks @param {NodeSums} own @returns {Branch} */
function bottomUp(stacks, own) {
  /**
   * @param {number} frame
   * @param {number[]} walks Pairs of a sampled node and its next caller.
   * @returns {Branch}
   */
  function branch(frame, walks) {
    const figures = [0, 0, 0, 0];
    for (let at = 0; at < walks.length; at += 2) {
      for (const place of walks[at + 1] === 0 ? [0, 2] : [0]) {
        figures[place] += own.samples[walks[at]];
        figures[place + 1] += own.totals[walks[at]];
      }
    }
    return {
      frame,
      figures,
      children() {
        /** @type {Map<number, number[]>} */
        const callers = new Map();
        for (let at = 0; at < walks.length; at += 2) {
          const node = walks[at + 1];
          if (node === 0) continue;
          if (!callers.has(stacks.frameOf[node])) callers.set(stacks.frameOf[node], []);
          callers.get(stacks.frameOf[node])?.push(walks[at], stacks.parents[node]);
        }
        return [...callers].map(([caller, further]) => branch(caller, further));
      },
    };
  }
  /** @type {number[]} */
  const walks = [];
  own.totals.forEach((total, node) => total > 0 && walks.push(node, node));
  return branch(0, walks);
}

/**
 * Only what is wide enough to see.
 * @param {StoredStacks} stacks
 * @param {NodeSums} own
 * @param {FlameView} view
 */
export function visibleTree(stacks, own, view) {
  /** @type {FlameNode[]} */
  const nodes = [];
  const add = (/** @type {Branch} */ {frame, figures: [samples, total, ownSamples, ownTotal]}, parent = 0) =>
    nodes.push([parent, frame, samples, total, ownSamples, ownTotal]) - 1;
  const root = (view.bottomUp ? bottomUp : topDown)(stacks, own);
  const path = view.zoom.split(".");
  let pruned = false;
  // `whole` is the total beside which a node is too small or not. On the way to the zoomed node it is 0.
  const open = [{branch: root, node: add(root), whole: 0, depth: 0}];
  for (let next; (next = open.pop());) {
    const children = next.branch.children();
    const id = next.whole === 0 ? path[next.depth] : "";
    const zoomed = children.find(({frame}) => id && stacks.ids[frame].toString(36) === id);
    const whole = next.whole || (zoomed ? root : next.branch).figures[1];
    for (const branch of children) {
      if (branch !== zoomed && branch.figures[1] < LEAST_FLAME_SHARE * whole) pruned = true;
      else
        open.push({
          branch,
          node: add(branch, next.node),
          whole: branch === zoomed ? 0 : whole,
          depth: next.depth + 1,
        });
    }
  }
  return {nodes, pruned};
}

/**
 * A sample counts once for the function, and once for each of its callers and callees.
 * @param {StoredStacks} stacks
 * @param {NodeSums} own
 * @param {FunctionName} name
 * @param {(part: number[], whole: number[]) => Figures} figures Each amount is samples and a total.
 */
export function neighboursOf(stacks, own, name, figures) {
  const {frames, frameOf, parents} = stacks;
  const wanted = frames.map((frame) => isFunction(frame, name));
  const under = stacks.under((frame) => isFunction(frame, name));
  const [whole, self, total] = [
    [0, 0],
    [0, 0],
    [0, 0],
  ];
  /** @type {Map<number, number[]>[]} */
  const [callers, callees, waits] = [new Map(), new Map(), new Map()];
  own.totals.forEach((amount, leaf) => {
    if (amount === 0) return;
    const add = (/** @type {number[]} */ [samples, sum]) => [samples + own.samples[leaf], sum + amount];
    Object.assign(whole, add(whole));
    if (!under[leaf]) return;
    Object.assign(total, add(total));
    if (wanted[frameOf[leaf]]) Object.assign(self, add(self));
    const [above, below] = [new Set(), new Set()];
    let node = leaf;
    for (; parents[node] !== 0; node = parents[node]) {
      const caller = frameOf[parents[node]];
      if (wanted[frameOf[node]] && (isCode(frames[caller]) || frames[caller][2] === "remark"))
        above.add(caller);
      if (wanted[caller]) below.add(frameOf[node]);
    }
    const reasons =
      !isCode(frames[frameOf[node]]) && frames[frameOf[node]][1] === "wait" ? [frameOf[node]] : [];
    for (const frame of above) callers.set(frame, add(callers.get(frame) ?? [0, 0]));
    for (const frame of below) callees.set(frame, add(callees.get(frame) ?? [0, 0]));
    for (const frame of reasons) waits.set(frame, add(waits.get(frame) ?? [0, 0]));
  });
  const list = (/** @type {Map<number, number[]>} */ sums) =>
    [...sums]
      .sort((a, b) => b[1][1] - a[1][1])
      .slice(0, MOST_NEIGHBOURS)
      .map(([frame, part]) => ({...figures(part, total), frame: frames[frame]}));
  return {
    self: figures(self, whole),
    total: figures(total, whole),
    callers: list(callers),
    callees: list(callees),
    waits: list(waits),
  };
}
