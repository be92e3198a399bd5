// SPDX-License-Identifier: GPL-2.0-or-later
// The event's rate over the selection, with markers, gaps and the changes that were found.
import {isoOf, spanOf} from "../clock.js";
import {SeriesColours} from "../colours.js";
import {button, byId, element, onLookChange, refill, showSwitch, swatch} from "../dom.js";
import {nameElement} from "../names.js";
import {Feed} from "../requests.js";
import {formatChange, formatRate, formatSamples, printable} from "../words.js";
import {Brush} from "./brush.js";
import {Chart} from "./chart.js";
import {aroundMarker, markerTitle} from "./compare.js";

const STACK_KEYS = ["container", "process", "module"];
const NEAR_PIXELS = 6;

/** @param {string} key */
export const keyTitle = (key) =>
  ({pid: "PID", tid: "TID", cpu: "CPU"})[key] ?? key[0].toUpperCase() + key.slice(1);

/**
 * In a preview, each bar reaches to the middle of what was not read beside it.
 * @param {TimelineAnswer} answer
 * @param {Span} range
 */
function barsOf({steps, preview}, range) {
  const spans = steps.map(spanOf);
  const meeting = (/** @type {number} */ next) =>
    next === 0
      ? range.from
      : next === spans.length
        ? range.to
        : Math.round((spans[next - 1].to + spans[next].from) / 2);
  return steps.map(({active_seconds: seconds, samples, totals}, index) => {
    const rates = totals.map((total) => total / seconds);
    const span = preview ? {from: meeting(index), to: meeting(index + 1)} : spans[index];
    return {...span, seconds, samples, rates, rate: rates.reduce((sum, rate) => sum + rate)};
  });
}

export class TimelinePanel {
  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
    this.feed = new Feed(app.requests, byId("timeline-box"));
    this.changesFeed = new Feed(app.requests, byId("changes-box"), true);
    this.colours = new SeriesColours();
    /** @type {{answer: TimelineAnswer, range: Span, by: string} | null} */
    this.shown = null;
    /** @type {RateChange[]} */
    this.changes = [];
    this.brush = new Brush(this.canvas, {
      select: (span) => app.select(span),
      compareAt: (time) => {
        const [before, after] = aroundMarker(app, time);
        if (before.to > before.from && after.to > after.from) app.compare(before, after);
      },
      describe: (x) => this.describe(x),
    });
    onLookChange(this.canvas, () => this.draw());
  }

  update() {
    const {app} = this;
    const keys = STACK_KEYS.filter((key) => app.about.keys.includes(key));
    const by = [app.state.stack, "process", "module"].find((key) => keys.includes(key)) ?? "module";
    showSwitch(
      "stack",
      keys.map((key) => [key, keyTitle(key)]),
      by,
      (stack) => app.go({stack}),
    );
    const both = app.bothSides;
    const [scope, range] = both ? [{...app.scope(), now: both}, both] : [app.scope(), app.range];
    this.feed.load(
      [scope, by],
      (effort) => app.source.timeline(scope, by, effort),
      (answer) => this.show(answer, range, by),
    );
    // What was found stays while the selection follows the newest windows, and is looked for again each minute.
    const period = app.state.last > 0 ? {...scope, now: [app.state.last, Math.floor(range.to / 6e4)]} : scope;
    this.changesFeed.load(
      period,
      (effort) => app.source.changes(scope, effort),
      ({changes}) => this.showChanges(changes),
    );
    this.draw();
  }

  /** @param {TimelineAnswer} answer @param {Span} range @param {string} by */
  show(answer, range, by) {
    const {app} = this;
    const spans = answer.steps.map(spanOf);
    const from = Math.min(range.from, ...spans.map((span) => span.from));
    this.shown = {answer, by, range: {from, to: Math.max(range.to, ...spans.map((span) => span.to))}};
    app.markers = answer.markers;
    // The store may have grown since the page was opened.
    if (app.source.served && this.shown.range.to > Math.max(range.to, app.history.to))
      app.learn({...app.about, to: isoOf(this.shown.range.to)});
    for (const event of answer.events)
      if (event.name !== "wall" || !app.source.served) app.events.set(event.name, event);
    const event = answer.events.find(({name}) => name === app.event);
    byId("facts").textContent = answer.facts;
    const idle = answer.events.find(({idle_threads: threads}) => threads)?.idle_threads;
    const showsWaits = event?.waits || !app.state.noWaits;
    byId("idle-threads").textContent =
      idle && showsWaits
        ? `${idle.name} has ${formatSamples(idle.samples)}, ${formatRate(idle.per_second, "ns")}. ${idle.meaning}`
        : "";
    this.showSeries(answer, by);
    this.draw();
  }

  /** @param {TimelineAnswer} answer @param {string} by */
  showSeries({series, steps}, by) {
    const colours = this.colours.of(series).map((name) => `var(--${name})`);
    const items = series.map((label, index) => {
      const item = button("", () => this.app.addFilters("only", [`${by}=${label}`]));
      item.append(swatch(colours[index]), element("span", "value", printable(label)));
      item.title = `Only ${by} ${printable(label)}`;
      return item;
    });
    const hasOthers = steps.some(({totals}) => totals[series.length] > 0);
    refill(byId("series"), [
      ...items,
      ...(hasOthers ? [element("span", "", swatch(colours[series.length]), "others")] : []),
    ]);
  }

  /** @param {RateChange[]} changes */
  showChanges(changes) {
    const {app} = this;
    this.changes = changes;
    const items = changes.map((change) => {
      const [since, at, until] = [change.since, change.at, change.until].map(Date.parse);
      const chosen = {name: printable(change.function), module: printable(change.module), by: "function"};
      const item = button(
        "",
        () => app.compare({from: since, to: at}, {from: at, to: until}, chosen),
        "found",
      );
      const beside =
        change.coincides
          .filter(({kind}) => kind === "marker")
          .map(({name}) => `, at ${printable(name)}`)[0] ?? "";
      item.append(
        element(
          "span",
          `change ${change.after > change.before ? "more" : "less"}`,
          formatChange({base: change.before, value: change.after}),
        ),
        nameElement(chosen.name),
        element("span", "muted", app.clock.moment(at) + beside),
      );
      item.title = "Compare before and after";
      return item;
    });
    refill(byId("changes"), items.length > 0 ? [element("span", "caption", "Changes"), ...items] : []);
    this.draw();
  }

  /** @param {TimelineAnswer} answer */
  showSummary({events}) {
    const {app} = this;
    const event = events.find(({name, active_seconds: seconds}) => name === app.event && seconds > 0);
    const {from, to} = app.bothSides ?? app.range;
    const isWider = from < app.range.from || to > app.range.to;
    const rate = event ? formatRate(event.total / event.active_seconds, event.unit) : "Not counted";
    const samples = event ? `, ${formatSamples(event.samples)}` : "";
    const rest = printable(app.event) + samples + (isWider ? ", over both sides" : "");
    byId("summary").replaceChildren(element("strong", "", rate), " ", element("span", "muted", rest));
  }

  draw() {
    if (!this.shown) return;
    const {app} = this;
    const {answer, range} = this.shown;
    const isShown = (/** @type {{time: number}} */ {time}) => time >= range.from && time <= range.to;
    const {from, to} = app.base ?? {};
    this.showSummary(answer);
    this.brush.show(
      new Chart(
        this.canvas,
        {
          range,
          bars: barsOf(answer, range),
          colours: this.colours.of(answer.series),
          unit: app.unitOf(),
          markers: answer.markers
            .map((marker) => ({...marker, time: Date.parse(marker.time), title: markerTitle(marker)}))
            .filter(isShown),
          gaps: answer.gaps.map((gap) => ({...gap, ...spanOf(gap)})),
          changes: this.changes
            .map((change) => ({time: Date.parse(change.at), rose: change.after > change.before}))
            .filter(isShown),
          base: from && to ? {from, to} : null,
          selection: app.bothSides && app.range,
        },
        app.clock,
      ),
    );
  }

  /**
   * @param {number} x
   * @returns {(Node | string)[]}
   */
  describe(x) {
    const {chart} = this.brush;
    if (!chart || !this.shown) return [];
    const {clock} = this.app;
    const {bars, markers, gaps, colours, unit} = chart.plot;
    const isNear = (/** @type {number} */ time) => Math.abs(chart.x(time) - x) <= NEAR_PIXELS;
    const holds = (/** @type {Span} */ {from, to}) =>
      chart.x(from) <= x && x <= Math.max(chart.x(to), chart.x(from) + 1);
    const bar = bars.find(holds);
    const names = [...this.shown.answer.series.map(printable), "others"];
    const parts = (bar?.rates ?? []).flatMap((rate, series) =>
      rate === 0
        ? []
        : element(
            "span",
            "pair",
            swatch(`var(--${colours[series]})`),
            element("span", "value", names[series]),
            formatRate(rate, unit),
          ),
    );
    return [
      ...(bar
        ? [
            element("strong", "", `${formatRate(bar.rate, unit)}, ${formatSamples(bar.samples)}`),
            clock.span(bar),
          ]
        : []),
      ...parts.reverse(),
      ...gaps
        .filter(holds)
        .slice(0, 3)
        .map((gap) => `No samples from ${clock.span(gap)}: ${printable(gap.reason)}`),
      ...markers
        .filter(({time}) => isNear(time))
        .slice(0, 8)
        .map(({time, title}) => `Marker ${title}, ${clock.moment(time)}`),
      ...this.changes
        .filter(({at}) => isNear(Date.parse(at)))
        .slice(0, 4)
        .map(
          (change) =>
            `${printable(change.function)}: ` +
            [change.before, change.after].map((rate) => formatRate(rate, unit)).join(" \u2192 "),
        ),
    ];
  }
}
