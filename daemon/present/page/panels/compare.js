// SPDX-License-Identifier: GPL-2.0-or-later
// Choosing the two sides of a comparison among runs, builds, and the stretches between markers.
import {spanOf} from "../clock.js";
import {byId, element} from "../dom.js";
import {printable} from "../words.js";

/** @typedef {Span & {title: string, run?: string, build?: string}} Period */

const MOST_PERIODS = 200;
const SAME_MOMENT = 500;

/**
 * The stretches before and after a marker. Each ends at the next marker or start of a run.
 * @param {import("../app.js").App} app
 * @param {number} time
 */
export function aroundMarker({markers, about, bothSides, range}, time) {
  const {from, to} = bothSides ?? range;
  const cuts = [
    ...markers.filter(({trusted}) => trusted).map((marker) => Date.parse(marker.time)),
    // A run that starts with the marker may do so a moment before it or after it.
    ...about.runs.map((run) => Date.parse(run.from)).filter((start) => Math.abs(start - time) > SAME_MOMENT),
  ];
  return [
    {from: Math.max(from, ...cuts.filter((cut) => cut < time)), to: time},
    {from: time, to: Math.min(to, ...cuts.filter((cut) => cut > time))},
  ];
}

/** @param {Marker} marker */
export const markerTitle = ({name, value}) => printable(value === null ? name : `${name} ${value}`);

export class CompareDialog {
  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    this.dialog = /** @type {HTMLDialogElement} */ (byId("compare-dialog"));
    this.lists = ["base-side", "new-side"].map((id) => /** @type {HTMLSelectElement} */ (byId(id)));
    /** @type {Period[]} */
    this.periods = [];
    this.openings = 0;
    byId("compare-sides").onclick = () => {
      const [base, now] = this.lists.map((list) => this.periods[Number(list.value)]);
      this.dialog.close();
      app.compare(base, now, {
        run: now.run ?? "",
        build: now.build ?? "",
        baseRun: base.run ?? "",
        baseBuild: base.build ?? "",
      });
    };
  }

  /**
   * Returns the place of the last.
   * @param {string} label
   * @param {Period[]} periods
   */
  addGroup(label, periods) {
    const first = this.periods.length;
    this.periods.push(...periods);
    for (const list of periods.length > 0 ? this.lists : []) {
      const options = periods.map(({title}, index) => new Option(title, String(first + index)));
      list.append(Object.assign(element("optgroup", "", ...options), {label}));
    }
    return this.periods.length - 1;
  }

  /** @returns {Period[]} */
  ranges() {
    const {from, to} = this.app.range;
    const earlier = (/** @type {number} */ by, /** @type {string} */ title) => ({
      from: from - by,
      to: to - by,
      title,
    });
    const others = [
      earlier(6048e5, "The same time a week earlier"),
      earlier(864e5, "The same time a day earlier"),
      earlier(to - from, "As long a time just before it"),
    ];
    return [
      ...others.filter((range) => range.to > this.app.history.from && range.to <= from),
      {from, to, title: "The selection"},
    ];
  }

  /** @returns {Period[]} */
  stretches() {
    const {markers, clock} = this.app;

    return markers
      .filter(({trusted}) => trusted)
      .slice(-MOST_PERIODS)
      .flatMap((marker) => {
        const time = Date.parse(marker.time);
        const [before, after] = aroundMarker(this.app, time);
        const title = `${markerTitle(marker)}, ${clock.moment(time)}`;
        const both = [
          {...before, title: `Before ${title}`},
          {...after, title: `After ${title}`},
        ];
        return both.every(({from, to}) => to > from) ? both : [];
      });
  }

  /** @returns {Period[]} */
  runs() {
    const {
      about: {runs},
      clock,
    } = this.app;
    // Several stores each count their runs from 1.
    const numbered = new Set(runs.map(({run}) => run)).size === runs.length;
    return runs.length < 2
      ? []
      : runs
          .slice(-MOST_PERIODS)
          .map((run) => ({
            ...spanOf(run),
            run: numbered ? String(run.run) : "",
            title: `Run ${run.run}: ${printable(run.scope)}, ${clock.moment(Date.parse(run.from))}`,
          }));
  }

  async open() {
    const {app} = this;
    const opening = ++this.openings;
    this.periods = [];
    for (const list of this.lists) list.replaceChildren();
    const groups = [this.ranges(), this.stretches(), this.runs()];
    const ends = ["Ranges", "Markers in the selection", "Runs"].map((label, index) =>
      this.addGroup(label, groups[index]),
    );
    const likely = (app.state.to > 0 ? [0, 1, 2] : [1, 2]).find((index) => groups[index].length > 1);
    this.lists[1].value = String(ends[likely ?? 0]);
    this.lists[0].value = String(likely === undefined ? ends[0] : ends[likely] - 1);
    this.dialog.showModal();
    const builds = await app.source.builds().catch(() => []);
    if (opening !== this.openings) return;
    builds.sort((a, b) => a.module.localeCompare(b.module) || Date.parse(a.from) - Date.parse(b.from));
    const chosen = this.lists.map((list) => list.value);
    this.addGroup(
      "Builds",
      builds.map((build) => ({
        ...spanOf(build),
        build: build.build,
        title: `${printable(build.module)} ${build.build}, from ${app.clock.moment(Date.parse(build.from))}`,
      })),
    );
    this.lists.forEach((list, side) => (list.value = chosen[side]));
  }
}
