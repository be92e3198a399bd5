// SPDX-License-Identifier: GPL-2.0-or-later
// Times, in the zone of the machine that the figures come from. All numbers are milliseconds.

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const TICKS = [
  ...[1, 5, 10, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 30].map((count) => count * MINUTE),
  ...[1, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 91, 365].map((count) => count * DAY),
];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** @param {IsoSpan} span @returns {Span} */
export const spanOf = ({from, to}) => ({from: Date.parse(from), to: Date.parse(to)});

/** @param {number} time */
export const isoOf = (time) => new Date(time).toISOString();

/**
 * As --since takes it.
 * @param {number} time
 */
export const epochOf = (time) => `@${(time / SECOND).toFixed(3)}`;

/**
 * A window belongs to the range that holds its middle.
 * @param {Span} window
 * @param {Side} range
 */
export function belongsTo(window, {from = -Infinity, to = Infinity}) {
  const middle = (window.from + window.to) / 2;
  return middle >= from && middle < to;
}

export class Clock {
  /** @param {Zone[]} zones */
  constructor(zones) {
    this.zones = zones.map((zone) => ({...zone, start: Date.parse(zone.from)})).reverse();
  }

  /** @param {number} time */
  zoneAt(time) {
    return this.zones.find(({start}) => start <= time) ?? this.zones[this.zones.length - 1];
  }

  /**
   * "2026-12-24 03:10:00.000".
   * @param {number} time
   */
  local(time) {
    return isoOf(time + this.zoneAt(time).offset_seconds * SECOND)
      .replace("T", " ")
      .slice(0, -1);
  }

  /**
   * "24 Dec".
   * @param {number} time
   */
  day(time) {
    const local = this.local(time);
    return `${Number(local.slice(8, 10))} ${MONTHS[Number(local.slice(5, 7)) - 1]}`;
  }

  /**
   * "24 Dec 03:10:00".
   * @param {number} time
   */
  moment(time) {
    return `${this.day(time)} ${this.local(time).slice(11, 19)}`;
  }

  /** @param {Span} span */
  span({from, to}) {
    const end = to - from < 10 * SECOND ? 23 : 19;
    const [first, last] = [from, to].map((time) => this.local(time).slice(0, end));
    return `${first} to ${last.slice(first.slice(0, 10) === last.slice(0, 10) ? 11 : 0)} ${this.zoneAt(to).name}`;
  }

  /**
   * Round times for an axis.
   * @param {Span} span
   * @param {number} most
   */
  ticks({from, to}, most) {
    const step = TICKS.find((length) => (to - from) / length <= most) ?? (to - from) / most;
    const offsetAt = (/** @type {number} */ time) => this.zoneAt(time).offset_seconds * SECOND;
    const ticks = [];
    for (let shown = Math.ceil((from + offsetAt(from)) / step) * step; ; shown += step) {
      const time = shown - offsetAt(shown - offsetAt(from));
      if (time > to) return ticks;
      const clock = this.local(time).slice(
        step < SECOND ? 14 : 11,
        step < SECOND ? 23 : step < MINUTE ? 19 : 16,
      );
      ticks.push({time, text: step >= DAY || shown % DAY === 0 ? this.day(time) : clock});
    }
  }
}
