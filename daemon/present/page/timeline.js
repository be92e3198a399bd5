// SPDX-License-Identifier: GPL-2.0-or-later
// The event's rate over time, with the markers. A drag selects the steps that it touches.

const [TIMELINE_HEIGHT, PLOT_TOP, PLOT_BOTTOM] = [96, 16, 80];
const TICK_SECONDS =
    [0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 86400, 604800];

class Timeline {
  /** `select` gets the chosen steps. */
  constructor(canvas, profile, select) {
    Object.assign(this, {canvas, profile, select, anchor: null});
    this.from = Math.min(...profile.steps.map((step) => step.from));
    this.to = Math.max(this.from + 1, ...profile.steps.map((step) => step.to));
    canvas.onpointerdown = (pointer) => {
      if (pointer.button !== 0) return;
      canvas.setPointerCapture(pointer.pointerId);
      this.anchor = pointer.offsetX;
    };
    canvas.onpointermove = (pointer) => {
      if (this.anchor !== null) this.draw(this.stepsBetween(this.anchor, pointer.offsetX));
      showTip(pointer, this.describe(pointer.offsetX));
    };
    canvas.onpointerup = (pointer) => this.endDrag(this.stepsBetween(this.anchor, pointer.offsetX));
    canvas.onpointercancel = () => this.endDrag([]);
    canvas.onpointerleave = (pointer) => showTip(pointer, []);
  }

  endDrag(steps) {
    if (this.anchor === null) return;
    this.anchor = null;
    this.select(steps.length > 0 ? steps : this.view.steps);
  }

  x(time) {
    return ((time - this.from) / (this.to - this.from)) * this.width;
  }

  stepsBetween(a, b) {
    return this.profile.steps.filter((step) => this.x(step.to) > Math.min(a, b) &&
                                         this.x(step.from) <= Math.max(a, b));
  }

  show(view) {
    this.view = view;
    this.rates = new Map();
    for (const step of this.profile.steps) {
      const {self, seconds} =
          this.profile.ownSums([step], view.event, 2, (node) => view.matchedNodes?.[node] ?? 0);
      if (seconds > 0) this.rates.set(step, {all: (self[0] + self[1]) / seconds, matched: self[1] / seconds});
    }
    this.draw(view.steps);
  }

  describe(x) {
    const {profile} = this;
    const event = profile.events[this.view.event];
    const lines = this.stepsBetween(x, x).slice(0, 1).flatMap((step) => {
      const rate = this.rates.get(step);
      const matched =
          rate && this.view.matchedNodes ? `, of which ${formatRate(rate.matched, event)} match` : "";
      return [
        formatSpan(profile, step.from, step.to),
        `${event.name}: ${rate ? formatRate(rate.all, event) : "not counted"}${matched}`
      ];
    });
    const near = profile.markers.filter(([time]) => Math.abs(this.x(time) - x) <= 4).slice(0, 8);
    return lines.concat(
        near.map(([time, name]) => `Marker at ${formatTime(profile, time).slice(11)}: ${name}`));
  }

  draw(chosen) {
    const {pen, width} = blankCanvas(this.canvas, TIMELINE_HEIGHT);
    this.width = width;
    const peak = Math.max(0, ...Array.from(this.rates.values(), (rate) => rate.all));
    const isChosen = new Set(chosen);
    const colours = {all: pageColour("bars"), matched: pageColour("match")};
    pen.fillStyle = pageColour("panel");
    pen.fillRect(0, PLOT_TOP, width, PLOT_BOTTOM - PLOT_TOP);
    for (const [step, rate] of this.rates) {
      const [left, right] = [Math.round(this.x(step.from)), Math.round(this.x(step.to))];
      pen.globalAlpha = isChosen.has(step) ? 1 : 0.3;
      for (const part of ["all", "matched"]) {
        pen.fillStyle = colours[part];
        pen.fillRect(left, PLOT_BOTTOM, Math.max(1, right - left - (right - left > 5)),
                     (rate[part] / (peak || 1)) * (PLOT_TOP + 4 - PLOT_BOTTOM));
      }
    }
    pen.globalAlpha = 1;
    if (chosen.length > 0 && chosen.length < this.profile.steps.length) {
      pen.strokeStyle = pageColour("accent");
      const left = Math.round(this.x(chosen[0].from));
      pen.strokeRect(left + 0.5, PLOT_TOP + 0.5, Math.round(this.x(chosen.at(-1).to)) - left - 1,
                     PLOT_BOTTOM - PLOT_TOP - 1);
    }
    const label = `peak ${formatRate(peak, this.profile.events[this.view.event])}`;
    const labelLeft = width - pen.measureText(label).width;
    pen.fillStyle = pageColour("faint");
    pen.fillText(label, labelLeft, PLOT_TOP / 2);
    this.drawTicks(pen);
    this.drawMarkers(pen, labelLeft - 8);
  }

  drawTicks(pen) {
    const span = this.to - this.from;
    const tick =
        1000 * (TICK_SECONDS.find((seconds) => (seconds * 1000 * this.width) / span > 110) ?? span / 4000);
    const [start, end] =
        tick >= 864e5 ? [0, 10] : [span > 864e5 ? 5 : 11,
                                   tick >= 6e4      ? 16 :
                                       tick >= 1000 ? 19 :
                                                      22];
    const zone = this.profile.zoneOffset;
    for (let time = Math.ceil((this.from + zone) / tick) * tick - zone; time < this.to; time += tick) {
      const [x, label] = [Math.round(this.x(time)), formatTime(this.profile, time).slice(start, end)];
      pen.fillRect(x, PLOT_BOTTOM, 1, 12);
      if (x + 4 + pen.measureText(label).width < this.width) pen.fillText(label, x + 4, PLOT_BOTTOM + 9);
    }
  }

  /** Each gets a flag, and its name if that fits before `limit`. */
  drawMarkers(pen, limit) {
    pen.fillStyle = pageColour("ink");
    let free = 0;
    for (const [time, name] of this.profile.markers) {
      const x = Math.max(0, Math.min(Math.round(this.x(time)), this.width - 1));
      const label = name.length > 32 ? `${name.slice(0, 30)}..` : name;
      const end = x + 4 + pen.measureText(label).width;
      const named = x >= free && end < limit;
      pen.fillRect(x, named ? 2 : PLOT_TOP, 1, named ? PLOT_BOTTOM - 2 : 8);
      if (!named) continue;
      pen.fillText(label, x + 4, PLOT_TOP / 2);
      free = end + 6;
    }
  }
}
