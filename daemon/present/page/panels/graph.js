// SPDX-License-Identifier: GPL-2.0-or-later
// One flame graph. Only frames that are wide enough to see are laid out, and only the rows in sight are drawn.
import {changeColour, kindColour, pageColour, plainColour} from "../colours.js";
import {announce, blankCanvas, element, hideTip, onLookChange, showTip} from "../dom.js";
import {fitName, nameElement} from "../names.js";
import {formatChange, formatRate, formatSamples, formatShare, verdictWords} from "../words.js";

/** @typedef {{node: number, depth: number, x: number, width: number}} Box */
/**
 * @typedef {object} Look
 * @property {string} zoom
 * @property {boolean} flip The root is at the bottom.
 * @property {boolean} bottomUp
 * @property {boolean} byChange
 * @property {string} unit
 * @property {((frame: number) => boolean) | null} found By a search. Other frames fade.
 * @property {(frame: number) => boolean} chosen
 */

const FRAME_HEIGHT = 20;
const NARROWEST_FRAME = 0.4;
const [PARENT, FRAME, SAMPLES, TOTAL, OWN_SAMPLES, OWN_TOTAL] = [0, 1, 2, 3, 4, 5];

export class Graph {
  /** @param {HTMLElement} port @param {(zoom: string, frame: FrameFacts | null) => void} choose */
  constructor(port, choose) {
    this.port = port;
    this.choose = choose;
    this.canvas = /** @type {HTMLCanvasElement} */ (port.querySelector("canvas"));
    this.sheet = /** @type {HTMLElement} */ (this.canvas.parentElement);
    /** @type {FlameAnswer} */
    this.tree = {active_seconds: 0, pruned: false, frames: [], frame_ids: [], nodes: [[0, 0, 0, 0, 0, 0]]};
    /** @type {Look} */
    this.look = {
      zoom: "",
      flip: false,
      bottomUp: false,
      byChange: false,
      unit: "",
      found: null,
      chosen: () => false,
    };
    /** @type {number[][]} */
    this.children = [[]];
    /** @type {Box[][]} */
    this.rows = [];
    this.zoomDepth = 0;
    /** The keyboard's node. */
    this.cursor = 0;
    port.onscroll = this.canvas.onblur = this.canvas.onfocus = () => this.draw();
    this.canvas.onpointermove = (pointer) =>
      showTip(pointer, pointer.pointerType === "touch" ? [] : this.describe(this.boxAt(pointer)));
    this.canvas.onpointerleave = hideTip;
    this.canvas.addEventListener("blur", hideTip);
    // A browser makes no click of a slow tap, or of one that follows a swipe.
    /** @type {number | undefined} */
    let pressed;
    this.canvas.onpointerdown = (pointer) => {
      pressed = pointer.button === 0 ? this.boxAt(pointer)?.node : undefined;
    };
    this.canvas.onpointerup = (pointer) => {
      if (this.boxAt(pointer)?.node === pressed) this.zoomTo(this.boxAt(pointer));
      pressed = undefined;
    };
    this.canvas.onkeydown = (key) => this.press(key);
    onLookChange(port, () => this.show(this.look));
  }

  /**
   * Stalls come first, and then all by name, so that a frame keeps its neighbours in every range.
   * @param {FlameAnswer} tree
   */
  setTree(tree) {
    const path = this.pathOf(this.cursor);
    this.tree = tree;
    this.children = tree.nodes.map(() => []);
    tree.nodes.forEach((node, index) => index > 0 && this.children[node[PARENT]].push(index));
    const keys = tree.nodes.map(
      (_, node) => (this.frame(node)[2] === "stall" ? "0" : "1") + this.frame(node)[0],
    );
    const heavier = (/** @type {number} */ a, /** @type {number} */ b) =>
      tree.nodes[b][TOTAL] - tree.nodes[a][TOTAL];
    for (const children of this.children)
      children.sort((a, b) => (keys[a] === keys[b] ? heavier(a, b) : keys[a] < keys[b] ? -1 : 1));
    this.cursor = this.nodeAt(path);
  }

  /** @param {number} node @returns {FrameFacts} */
  frame(node) {
    return node === 0 ? ["all", "", "owner"] : this.tree.frames[this.tree.nodes[node][FRAME]];
  }

  /** @param {number} node */
  idOf(node) {
    return this.tree.frame_ids[this.tree.nodes[node][FRAME]].toString(36);
  }

  /** @param {number} node */
  pathOf(node) {
    const ids = [];
    for (; node !== 0; node = this.tree.nodes[node][PARENT]) ids.unshift(this.idOf(node));
    return ids.join(".");
  }

  /**
   * As far along the path as the tree goes.
   * @param {string} path
   */
  nodeAt(path) {
    let node = 0;
    for (const id of path.split(".")) {
      const next = this.children[node].find((child) => this.idOf(child) === id);
      if (next === undefined) break;
      node = next;
    }
    return node;
  }

  /**
   * The part of the whole that has such a frame in its stack.
   * @param {(frame: number) => boolean} matches
   */
  shareUnder(matches) {
    const {nodes} = this.tree;
    const under = new Uint8Array(nodes.length);
    let total = 0;
    for (let node = 1; node < nodes.length; node++) {
      under[node] = under[nodes[node][PARENT]] || Number(matches(nodes[node][FRAME]));
      if (under[node] && !under[nodes[node][PARENT]]) total += nodes[node][TOTAL];
    }
    return total / (nodes[0][TOTAL] || 1);
  }

  /** @param {Look} look */
  show(look) {
    const [before, fromEnd] = [this.look, this.sheet.clientHeight - this.port.scrollTop];
    this.look = look;
    this.layOut();
    const height = Math.max(this.rows.length * FRAME_HEIGHT, this.port.clientHeight);
    this.sheet.style.height = `${height}px`;
    if (this.rows[0]?.[0].width !== this.canvas.clientWidth) this.layOut(); // A scroll bar came or went.
    if (look.flip) this.port.scrollTop = before.flip ? height - fromEnd : height;
    if (before.flip && !look.flip) this.port.scrollTop = 0;
    if (before.zoom !== look.zoom) this.scrollTo(this.zoomDepth);
    this.draw();
  }

  layOut() {
    const {nodes} = this.tree;
    const zoom = this.nodeAt(this.look.zoom);
    const whole = this.canvas.clientWidth;
    this.rows = [];
    if (nodes[zoom][TOTAL] === 0) return;
    const above = [zoom];
    while (above[0] !== 0) above.unshift(nodes[above[0]][PARENT]);
    this.rows = above.map((node, depth) => [{node, depth, x: 0, width: whole}]);
    this.zoomDepth = above.length - 1;
    for (let depth = above.length; ; depth++) {
      const row = [];
      for (let {node, x} of this.rows[depth - 1]) {
        for (const child of this.children[node]) {
          const width = (nodes[child][TOTAL] * whole) / nodes[zoom][TOTAL];
          if (width >= NARROWEST_FRAME) row.push({node: child, depth, x, width});
          x += width;
        }
      }
      if (row.length === 0) return;
      this.rows.push(row);
    }
  }

  /**
   * From the top of all rows.
   * @param {number} depth
   */
  topOf(depth) {
    return this.look.flip ? this.sheet.clientHeight - (depth + 1) * FRAME_HEIGHT : depth * FRAME_HEIGHT;
  }

  /** @param {number} depth */
  scrollTo(depth) {
    const top = this.topOf(depth) - this.port.scrollTop;
    if (top < 0 || top + FRAME_HEIGHT > this.port.clientHeight)
      this.port.scrollTop += top - this.port.clientHeight / 2;
  }

  /**
   * Scrolls to the widest such frame, and returns whether there is one.
   * @param {(frame: number) => boolean} matches
   */
  reveal(matches) {
    const boxes = this.rows
      .slice(1)
      .flat()
      .filter(({node}) => matches(this.tree.nodes[node][FRAME]));
    const widest = boxes.sort((a, b) => b.width - a.width)[0];
    if (widest) this.scrollTo(widest.depth);
    this.draw();
    return widest !== undefined;
  }

  /** @param {MouseEvent} pointer */
  boxAt({offsetX, offsetY}) {
    const y = offsetY + this.port.scrollTop;
    const row = this.rows[Math.floor((this.look.flip ? this.sheet.clientHeight - 1 - y : y) / FRAME_HEIGHT)];
    return row?.find(({x, width}) => offsetX >= x && offsetX < x + width);
  }

  /** @param {Box | undefined} box */
  zoomTo(box) {
    if (!box) return;
    this.cursor = box.node;
    this.choose(this.pathOf(box.node), box.node === 0 ? null : this.frame(box.node));
  }

  /** @param {KeyboardEvent} key */
  press(key) {
    const box = this.rows.flat().find(({node}) => node === this.cursor) ?? this.rows[0]?.[0];
    if (!box || key.altKey) return;
    const row = this.rows[box.depth];
    const inward = this.rows[box.depth - 1]?.find(({node}) => node === this.tree.nodes[box.node][PARENT]);
    const outward = this.rows[box.depth + 1]
      ?.filter(({node}) => this.tree.nodes[node][PARENT] === box.node)
      .sort((a, b) => b.width - a.width)[0];
    /** @type {Record<string, Box | undefined>} */
    const moves = {
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
      ArrowUp: this.look.flip ? outward : inward,
      ArrowDown: this.look.flip ? inward : outward,
    };
    if (key.key === "Enter") return this.zoomTo(box);
    if (!(key.key in moves)) return;
    key.preventDefault();
    const next = moves[key.key] ?? box;
    this.cursor = next.node;
    this.scrollTo(next.depth);
    this.draw();
    const {x, y} = this.port.getBoundingClientRect();
    announce(this.describe(next));
    showTip(
      {clientX: x + next.x, clientY: y + this.topOf(next.depth) - this.port.scrollTop + 6},
      this.describe(next),
    );
  }

  /** @param {Box | undefined} box */
  describe(box) {
    if (!box) return [];
    const {nodes, active_seconds: seconds, marks, comparison} = this.tree;
    const {unit, bottomUp} = this.look;
    const node = nodes[box.node];
    const figures = (/** @type {number} */ total, /** @type {number} */ samples) =>
      `${formatShare(total / nodes[0][TOTAL])}, ${formatRate(total / seconds, unit)}, ${formatSamples(samples)}`;
    const [name, module] = this.frame(box.node);
    const lines = [
      nameElement(name.slice(0, 1500)),
      ...(module ? [element("span", "muted", module)] : []),
      `Total ${figures(node[TOTAL], node[SAMPLES])}`,
    ];
    if (node[OWN_TOTAL] > 0 && !bottomUp) lines.push(`Self ${figures(node[OWN_TOTAL], node[OWN_SAMPLES])}`);
    const change = box.node === 0 ? undefined : marks?.[node[FRAME]]?.change;
    if (change && change.base + change.value > 0) {
      const rates = [change.base, change.value]
        .map((value) => formatRate(value, unit, comparison?.per))
        .join(" \u2192 ");
      lines.push(`Its own code, in all stacks: ${rates}, ${formatChange(change)}, ${verdictWords(change)}`);
    }
    return lines;
  }

  /** @param {number} node */
  colourOf(node) {
    const frame = this.tree.nodes[node][FRAME];
    if (node === 0) return plainColour();
    if (this.look.byChange) return changeColour(this.tree.marks?.[frame]?.change);
    return kindColour(this.frame(node)[2], this.tree.frame_ids[frame]);
  }

  draw() {
    const {clientHeight, scrollTop} = this.port;
    const {found, chosen} = this.look;
    const pen = blankCanvas(this.canvas, clientHeight);
    const [ink, accent] = [pageColour("ink"), pageColour("accent")];
    const hasCursor = this.canvas.matches(":focus-visible");
    pen.fillStyle = pageColour("muted");
    if (this.rows.length === 0 && this.look.unit)
      pen.fillText("No samples in this selection", 4, FRAME_HEIGHT);
    pen.lineWidth = 2;
    this.rows.forEach((row, depth) => {
      const y = Math.round(this.topOf(depth) - scrollTop);
      if (y <= -FRAME_HEIGHT || y >= clientHeight) return;
      for (const {node, x, width} of row) {
        const frame = this.tree.nodes[node][FRAME];
        const inner = width > 3 ? width - 1 : width;
        pen.globalAlpha = found && (node === 0 || !found(frame)) ? 0.3 : depth < this.zoomDepth ? 0.6 : 1;
        pen.fillStyle = this.colourOf(node);
        pen.fillRect(x, y, inner, FRAME_HEIGHT - 1);
        pen.strokeStyle = hasCursor && node === this.cursor ? ink : accent;
        if ((hasCursor && node === this.cursor) || (node !== 0 && chosen(frame)))
          pen.strokeRect(x + 1, y + 1, Math.max(inner - 2, 0.1), FRAME_HEIGHT - 3);
        if (width < 26) continue;
        const room = width - 9;
        pen.fillStyle = ink;
        pen.globalAlpha = Math.min(1, pen.globalAlpha + 0.25);
        const fits = (/** @type {string} */ text) =>
          text.length * 3 < room && pen.measureText(text).width <= room;
        pen.fillText(fitName(this.frame(node)[0], fits), x + 5, y + FRAME_HEIGHT / 2);
      }
    });
  }
}
