// SPDX-License-Identifier: GPL-2.0-or-later
// An exported page's tables: their margins, and the search and order that a server would apply.
import {textMatcher} from "../search.js";

const NORMAL_95 = 1.959964;

/**
 * With Wilson's interval. Samples of unequal weight are worth fewer, as much as they are in the whole export.
 * @param {number[]} part
 * @param {number[]} whole Each is samples and a total.
 * @param {number} seconds
 * @param {EventSum} event
 * @returns {Figures}
 */
export function figuresOf([samples, total], [allSamples, allTotal], seconds, event) {
  const share = allTotal > 0 ? total / allTotal : 0;
  const worth = (allSamples * event.effective_samples) / event.samples;
  const spread = NORMAL_95 ** 2 / worth;
  const middle = (share + spread / 2) / (1 + spread);
  const reach = Math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread);
  const [low, high] = worth > 0 ? [middle - reach, middle + reach] : [share, share];
  return {samples, per_second: seconds > 0 ? total / seconds : 0, share, share_low: low, share_high: high};
}

/** @param {TableAnswer} table @param {TableView} view @returns {TableAnswer} */
export function arranged(table, {order, ascending, rows, search}) {
  const key = table.by.indexOf(order);
  /** @type {Record<string, (row: Row) => number>} */
  const figures = {
    total: (row) => row.inclusive_share ?? 0,
    samples: (row) => row.samples,
    base: (row) => row.change?.base ?? 0,
    change: ({change}) => (change ? Math.abs(change.value - change.base) : 0),
  };
  const figure = figures[order] ?? ((row) => row.rates?.[order.replace("rate:", "")] ?? row.share);
  const matches = textMatcher(search);
  const matching = table.rows
    .filter((row) => search === "" || row.labels.some((label) => matches?.(String(label))))
    .map((row) => ({row, value: key >= 0 ? String(row.labels[key]) : figure(row)}));
  matching.sort((a, b) => {
    if (a.value === b.value) return (b.row.inclusive_share ?? 0) - (a.row.inclusive_share ?? 0);
    return a.value < b.value === ascending ? -1 : 1;
  });
  return {
    ...table,
    rows: matching.slice(0, rows).map(({row}) => row),
    rows_left_out: Math.max(0, matching.length - rows),
  };
}
