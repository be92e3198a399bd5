// SPDX-License-Identifier: GPL-2.0-or-later
// Choosing a part of the timeline, by a drag, a click or the keyboard. A choice is always of whole bars.
import {belongsTo} from "../clock.js";
import {announce, hideTip, showTip} from "../dom.js";
import {CHART} from "./chart.js";

/** A drag that ends this many pixels from a marker, or from an end of the timeline, ends there. */
const SNAP_PIXELS = 10;

export class Brush {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {object} panel
   * @param {(span: Span) => void} panel.select
   * @param {(time: number) => void} panel.compareAt For a marker's label.
   * @param {(x: number) => (Node | string)[]} panel.describe
   */
  constructor(canvas, panel) {
    this.canvas = canvas;
    this.panel = panel;
    /** @type {import("./chart.js").Chart | null} */
    this.chart = null;
    /**
     * Where a drag began.
     * @type {number | null}
     */
    this.anchor = null;
    /** The bars at which the keyboard's choice starts and ends. */
    this.cursor = [-1, -1];
    canvas.onpointerdown = (pointer) => this.begin(pointer);
    canvas.onpointermove = (pointer) => this.move(pointer);
    canvas.onpointerup = (pointer) => this.end(pointer);
    canvas.onpointerleave = hideTip;
    canvas.onpointercancel = canvas.onblur = () => this.cancel();
    canvas.onkeydown = (key) => this.press(key);
  }

  /** @param {import("./chart.js").Chart} chart */
  show(chart) {
    if (this.chart?.plot.bars.length !== chart.plot.bars.length) this.cursor = [-1, -1];
    this.chart = chart;
    chart.draw();
  }

  cancel() {
    this.anchor = null;
    hideTip();
    this.chart?.draw();
  }

  /** @param {number} one @param {number} other @returns {Span | null} */
  between(one, other) {
    const {chart} = this;
    if (!chart) return null;
    const {markers, range: whole} = chart.plot;
    const cuts = [...markers.filter(({trusted}) => trusted).map(({time}) => time), whole.from, whole.to];
    const snapped = (/** @type {number} */ x) =>
      cuts.find((cut) => Math.abs(chart.x(cut) - x) <= SNAP_PIXELS) ?? chart.time(x);
    const range = {from: snapped(Math.min(one, other)), to: snapped(Math.max(one, other))};
    const middle = chart.time((one + other) / 2);
    let bars = chart.plot.bars.filter((bar) => belongsTo(bar, range));
    if (bars.length === 0) bars = chart.plot.bars.filter(({from, to}) => from <= middle && middle < to);
    if (bars.length === 0) return null;
    return {from: Math.min(...bars.map(({from}) => from)), to: Math.max(...bars.map(({to}) => to))};
  }

  /** @param {PointerEvent} pointer */
  labelAt({offsetX, offsetY}) {
    return this.chart?.labels.find(
      ({left, right}) => offsetY < CHART.top - 6 && left <= offsetX && offsetX <= right,
    );
  }

  /** @param {PointerEvent} pointer */
  begin(pointer) {
    if (pointer.button !== 0) return;
    this.canvas.setPointerCapture(pointer.pointerId);
    this.anchor = pointer.offsetX;
  }

  /** @param {PointerEvent} pointer */
  move(pointer) {
    const label = this.anchor === null && this.labelAt(pointer);
    this.canvas.style.cursor = label ? "pointer" : "";
    if (this.anchor !== null) this.chart?.draw(this.between(this.anchor, pointer.offsetX));
    const lines = this.panel.describe(label && this.chart ? this.chart.x(label.time) : pointer.offsetX);
    showTip(pointer, label ? [...lines, "Click to compare before and after"] : lines);
  }

  /** @param {PointerEvent} pointer */
  end(pointer) {
    if (this.anchor === null) return;
    const label = Math.abs(this.anchor - pointer.offsetX) < 4 && this.labelAt(pointer);
    const span = this.between(this.anchor, pointer.offsetX);
    this.cancel();
    if (label) this.panel.compareAt(label.time);
    else if (span) this.panel.select(span);
  }

  /** @param {KeyboardEvent} key */
  press(key) {
    const {chart} = this;
    if (!chart?.plot.bars.length || key.altKey) return;
    const {bars} = chart.plot;
    const [first, last] = this.cursor;
    const next = {
      ArrowLeft: last < 0 ? Infinity : last - 1,
      ArrowRight: last + 1,
      PageUp: last - 10,
      PageDown: last + 10,
      Home: 0,
      End: Infinity,
    }[key.key];
    if (next === undefined && (key.key !== "Enter" || last < 0)) return;
    key.preventDefault();
    const at = Math.max(0, Math.min(next ?? last, bars.length - 1));
    this.cursor = [first >= 0 && (key.shiftKey || next === undefined) ? first : at, at];
    const span = {from: bars[Math.min(...this.cursor)].from, to: bars[Math.max(...this.cursor)].to};
    if (next === undefined) return this.panel.select(span);
    chart.draw(span);
    const x = chart.x((bars[at].from + bars[at].to) / 2);
    const box = this.canvas.getBoundingClientRect();
    announce(this.panel.describe(x));
    showTip({clientX: box.x + x, clientY: box.y + CHART.bottom}, this.panel.describe(x));
  }
}
