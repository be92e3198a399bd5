// SPDX-License-Identifier: GPL-2.0-or-later
// Draws the timeline: stacked bars, with an axis below them and the markers' labels above.
import {pageColour} from "../colours.js";
import {blankCanvas} from "../dom.js";
import {fitName} from "../names.js";
import {formatAmount} from "../words.js";

/**
 * `rates` are by series.
 * @typedef {Span & {seconds: number, samples: number, rates: number[], rate: number}} Bar
 */
/**
 * @typedef {object} Plot
 * @property {Span} range
 * @property {Bar[]} bars
 * @property {string[]} colours By series.
 * @property {string} unit
 * @property {{time: number, title: string, trusted: boolean}[]} markers
 * @property {(Span & {reason: string})[]} gaps
 * @property {{time: number, rose: boolean}[]} changes
 * @property {Span | null} base
 * @property {Span | null} selection If it is to be told from the base.
 */

export const CHART = {height: 172, left: 52, top: 26, bottom: 148};
const WIDEST_LABEL = 170;

/**
 * A window that is far shorter than the others, and has few samples, must not set the scale.
 * @param {Bar[]} bars
 */
export function scaleOf(bars) {
  const lengths = bars.map(({seconds}) => seconds).sort((a, b) => a - b);
  const all = lengths.reduce((sum, length) => sum + length, 0);
  let passed = 0;
  const usual = lengths.find((length) => (passed += length) >= all / 2) ?? 0;
  const isSound = (/** @type {Bar} */ {seconds, samples}) =>
    seconds >= usual / 8 || (seconds >= 0.1 && samples >= 100);
  const highest =
    Math.max(0, ...bars.filter(isSound).map(({rate}) => rate)) ||
    Math.max(0, ...bars.map(({rate}) => rate)) ||
    1;
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((round) => round * power >= highest) ?? 10);
}

export class Chart {
  /** @param {HTMLCanvasElement} canvas @param {Plot} plot @param {import("../clock.js").Clock} clock */
  constructor(canvas, plot, clock) {
    this.canvas = canvas;
    this.plot = plot;
    this.clock = clock;
    this.top = scaleOf(plot.bars);
    /**
     * Where each marker's label was drawn.
     * @type {{left: number, right: number, time: number}[]}
     */
    this.labels = [];
  }

  get width() {
    return this.canvas.clientWidth - CHART.left;
  }

  /** @param {number} time */
  x(time) {
    const {from, to} = this.plot.range;
    return CHART.left + this.width * Math.max(0, Math.min(1, (time - from) / (to - from || 1)));
  }

  /** @param {number} x */
  time(x) {
    const {from, to} = this.plot.range;
    return from + ((x - CHART.left) / this.width) * (to - from);
  }

  /** @param {number} rate */
  y(rate) {
    return CHART.bottom - (CHART.bottom - CHART.top) * Math.min(1, rate / this.top);
  }

  /** @param {Span | null} chosen What a drag or the keyboard has marked. */
  draw(chosen = null) {
    const pen = blankCanvas(this.canvas, CHART.height);
    this.drawAxes(pen);
    for (const gap of this.plot.gaps) this.drawGap(pen, gap);
    if (this.plot.selection) this.drawSide(pen, this.plot.selection, "accent", "NEW");
    if (this.plot.base) this.drawSide(pen, this.plot.base, "base", "BASE");
    this.drawBars(pen);
    this.drawMarkers(pen);
    this.drawChanges(pen);
    if (chosen) this.drawBand(pen, chosen, "accent");
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawAxes(pen) {
    const [line, muted] = [pageColour("line"), pageColour("muted")];
    pen.textAlign = "right";
    for (const part of [0, 0.5, 1]) {
      const y = Math.round(this.y(part * this.top));
      pen.fillStyle = line;
      pen.fillRect(CHART.left, y, this.width, 1);
      pen.fillStyle = muted;
      pen.fillText(
        formatAmount(part * this.top, this.plot.unit).replace(/(\.\d*[1-9])0*|\.0+/, "$1"),
        CHART.left - 8,
        y,
      );
    }
    pen.textAlign = "center";
    for (const {time, text} of this.clock.ticks(this.plot.range, Math.max(2, this.width / 95))) {
      const half = pen.measureText(text).width / 2;
      pen.fillRect(Math.round(this.x(time)), CHART.bottom, 1, 4);
      pen.fillText(text, Math.min(this.x(time), CHART.left + this.width - half), CHART.bottom + 15);
    }
    pen.textAlign = "left";
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawBars(pen) {
    const colours = this.plot.colours.map(pageColour);
    const snap = (/** @type {number} */ place) => Math.round(place * devicePixelRatio) / devicePixelRatio;
    for (const bar of this.plot.bars) {
      const left = snap(this.x(bar.from));
      const room = snap(this.x(bar.to)) - left;
      const width = Math.max(1, room > 7 ? room - 1 : room);
      let below = 0;
      bar.rates.forEach((rate, series) => {
        const [bottom, top] = [snap(this.y(below)), snap(this.y((below += rate)))];
        pen.fillStyle = colours[series];
        pen.fillRect(left, top, width, bottom - top);
      });
      if (bar.rate > this.top) pen.fillRect(left, CHART.top - 4, width, 2); // It goes off the scale.
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {Span} gap */
  drawGap(pen, {from, to}) {
    const [left, width, height] = [this.x(from), this.x(to) - this.x(from), CHART.bottom - CHART.top];
    if (width <= 0) return;
    pen.save();
    pen.beginPath();
    pen.rect(left, CHART.top, Math.max(width, 1), height);
    pen.clip();
    pen.beginPath();
    for (let x = left - height; x < left + width; x += 7) {
      pen.moveTo(x, CHART.bottom);
      pen.lineTo(x + height, CHART.top);
    }
    pen.strokeStyle = pageColour("edge");
    pen.stroke();
    pen.restore();
  }

  /** @param {CanvasRenderingContext2D} pen @param {Span} span @param {string} colour */
  drawBand(pen, {from, to}, colour) {
    const [left, width, height] = [this.x(from), this.x(to) - this.x(from), CHART.bottom - CHART.top];
    if (width <= 0) return;
    pen.fillStyle = pageColour(colour);
    pen.globalAlpha = 0.22;
    pen.fillRect(left, CHART.top, width, height);
    pen.globalAlpha = 1;
    for (const x of [left, left + width - 1.5]) pen.fillRect(x, CHART.top, 1.5, height);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Span} side
   * @param {string} colour
   * @param {string} title
   */
  drawSide(pen, {from, to}, colour, title) {
    const [left, width] = [this.x(from), this.x(to) - this.x(from)];
    if (width <= 0) return;
    pen.clearRect(left, CHART.top - 5, width, 3);
    pen.fillStyle = pageColour(colour);
    pen.globalAlpha = 0.12;
    pen.fillRect(left, CHART.top - 5, width, CHART.bottom - CHART.top + 5);
    pen.globalAlpha = 1;
    pen.fillRect(left, CHART.top - 5, width, 2);
    if (width > 44) pen.fillText(title, left + 6, CHART.top + 10);
  }

  /**
   * Labels never overlap: a later marker keeps its own, and the others have theirs in the tip.
   * @param {CanvasRenderingContext2D} pen
   */
  drawMarkers(pen) {
    const [ink, card] = [pageColour("ink"), pageColour("card")];
    const end = CHART.left + this.width;
    this.labels = [];
    for (const {time, title, trusted} of [...this.plot.markers].reverse()) {
      const x = Math.min(Math.round(this.x(time)), end - 1);
      pen.fillStyle = ink;
      pen.globalAlpha = trusted ? 0.9 : 0.35;
      pen.fillRect(x, CHART.top - 7, 1, CHART.bottom - CHART.top + 7);
      pen.globalAlpha = 1;
      const text = fitName(title, (part) => pen.measureText(part).width <= WIDEST_LABEL);
      const width = pen.measureText(text).width + 14;
      const left = Math.max(0, Math.min(x - width / 2, end - width));
      if (left + width + 3 > (this.labels.at(-1)?.left ?? Infinity)) continue;
      this.labels.push({left, right: left + width, time});
      pen.fill(new Path2D(`M${left + 9} 1h${width - 18}a9 9 0 0 1 0 18h${18 - width}a9 9 0 0 1 0 -18`));
      pen.fillStyle = card;
      pen.fillText(text, left + 7, 10.5);
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawChanges(pen) {
    pen.strokeStyle = pageColour("card");
    pen.lineWidth = 3;
    for (const {time, rose} of [...this.plot.changes].reverse()) {
      const shape = new Path2D(
        `M${this.x(time)} ${CHART.bottom + (rose ? -6 : 6)}l6.5 ${rose ? 11 : -11}h-13z`,
      );
      pen.fillStyle = pageColour(rose ? "more" : "less");
      pen.stroke(shape);
      pen.fill(shape);
    }
  }
}
