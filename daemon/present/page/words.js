// SPDX-License-Identifier: GPL-2.0-or-later
// Figures as text.

/**
 * Spells out what could hide or reorder text, as pmcctl does.
 * @param {Label} label
 */
export function printable(label) {
  const spell = (/** @type {string} */ odd) =>
    [...new TextEncoder().encode(odd)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return String(label ?? "[rolled up]").replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, spell);
}

/** @param {number} amount @param {string} unit */
export function formatAmount(amount, unit) {
  if (amount === 0) return "0";
  const prefixes =
    unit === "ns" ? [" ns", " \u00b5s", " ms", " s"] : ["", " k", " M", " G", " T", " P", " E"];
  let prefix = 0;
  for (; amount >= 999.95 && prefix + 1 < prefixes.length; prefix++) amount /= 1000;
  return amount.toFixed(amount < 9.9995 ? 3 : amount < 99.995 ? 2 : 1) + prefixes[prefix];
}

/** @param {number} rate @param {string} unit */
export const formatRate = (rate, unit, per = "second") =>
  `${formatAmount(rate, unit)}/${per === "run" ? "run" : "s"}`;

/** @param {number} count */
export const formatCount = (count) => count.toLocaleString("en-US");

/** @param {number} count */
export const formatSamples = (count) => `${formatCount(count)} sample${count === 1 ? "" : "s"}`;

/** @param {number} share */
export const formatShare = (share) =>
  share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;

/**
 * Half of the 95% interval, in points.
 * @param {number} low
 * @param {number} high
 */
export const formatMargin = (low, high) => `\u00b1${Math.max(0.1, 50 * (high - low)).toFixed(1)}`;

/** @param {{base: number, value: number}} change */
export function formatChange({base, value}) {
  if (base === 0) return value === 0 ? "" : "new";
  if (value === 0) return "gone";
  const ratio = value / base;
  return ratio >= 10 ? `x${ratio.toFixed(1)}` : `${ratio >= 1 ? "+" : ""}${(100 * ratio - 100).toFixed(1)}%`;
}

/** @param {Change} change */
export const verdictWords = ({verdict}) =>
  ({
    changed: "significant",
    same: "no change",
    "cannot tell": "cannot be told from noise",
    "not judged": "not judged",
  })[verdict];

/**
 * A change as a pill, which is coloured only if pmcctl diff marks it.
 * @param {Change} change
 */
export const changeClass = ({base, value, verdict}) =>
  `change ${verdict !== "changed" ? "noise" : value > base ? "more" : "less"}`;

/** @param {number} milliseconds */
export function formatLength(milliseconds) {
  /** @type {[number, string][]} */
  const units = [
    [864e5, "d"],
    [36e5, "h"],
    [6e4, "min"],
    [1e3, "s"],
  ];
  const [size, name] = units.find(([size]) => milliseconds >= 0.995 * size) ?? [1, "ms"];
  return `${Number((milliseconds / size).toFixed(1))} ${name}`;
}
