// SPDX-License-Identifier: GPL-2.0-or-later
// What pmcctl explain says of a function: its verdict, its split of the slots, and the evidence.
import {element, meter, swatch} from "../dom.js";
import {formatMargin, formatShare, printable} from "../words.js";

/** @type {Record<string, string>} */
const BOUND_WORDS = {
  work: "Doing work",
  memory: "Bound by memory",
  core: "Bound by the core",
  branches: "Bound by branches",
  frontend: "Bound by the front end",
};
/** Each part of the slots, with its title and its colour. */
const SLOT_PARTS = [
  ["retiring", "Work", "series-2"],
  ["frontend-bound", "Front end", "series-4"],
  ["bad-speculation", "Bad speculation", "series-3"],
  ["memory-bound", "Memory", "series-1"],
  ["core-bound", "Core", "series-0"],
  ["backend-bound", "Memory or core", "series-7"],
  ["smt-contention", "Sibling thread", "series-other"],
];

/** @param {ExplainedRow} row */
export const boundWords = ({bound}) => BOUND_WORDS[bound] ?? "Unknown";

/** @param {Record<string, Estimate | null>} slots */
function splitElements(slots) {
  const halved = slots["memory-bound"] && slots["core-bound"];
  const hidden = halved ? ["backend-bound"] : ["memory-bound", "core-bound"];
  const bar = element("div", "split");
  const legend = element("div", "legend");
  for (const [name, title, colour] of SLOT_PARTS) {
    const part = slots[name];
    if (!part || hidden.includes(name)) continue;
    bar.appendChild(swatch(`var(--${colour})`)).style.flexGrow = String(100 * part.value);
    const figure = `${title} ${formatShare(part.value)} ${formatMargin(part.low, part.high)}`;
    legend.append(element("span", "", swatch(`var(--${colour})`), figure));
  }
  return [bar, legend];
}

/**
 * @param {string} title
 * @param {[Node | string, string][]} items Each is a figure and what it is of.
 */
function figureList(title, items) {
  const lines = items.flatMap(([figure, what]) => [element("dt", "", figure), element("dd", "", what)]);
  return items.length === 0 ? [] : [element("h3", "caption", title), element("dl", "", ...lines)];
}

/** @param {Explanation} explanation */
export function verdictElements({rows: [row], notes, warnings = []}) {
  const remarks = [...warnings, ...notes].map((line) => element("p", "hint", printable(line)));
  if (!row) return [element("p", "empty", "This function has no samples of its own."), ...remarks];
  const gain = row.gain && row.bound !== "work" && row.gain.value / row.share;
  const sentences = [
    row.reason,
    gain && `Without this stall it would take up to ${formatShare(gain)} fewer cycles.`,
    row.advice,
  ];
  const shareOf = (/** @type {number} */ share) => meter(share, formatShare(share));
  return [
    element("p", "bound", boundWords(row)),
    element("p", "", sentences.filter(Boolean).join(" ")),
    ...(row.slots ? splitElements(row.slots) : []),
    ...figureList(
      "Evidence",
      Object.entries(row.evidence).map(([name, {value, low, high}]) => [
        value.toFixed(2),
        `${name}, from ${low.toFixed(2)} to ${high.toFixed(2)}`,
      ]),
    ),
    ...figureList(
      "Hottest lines",
      row.lines.map(({line, share}) => [shareOf(share), printable(line)]),
    ),
    ...figureList(
      "Slowest loads",
      row.loads.map(({line, level, share}) => [shareOf(share), `${printable(line)}, from ${level}`]),
    ),
    ...remarks,
  ];
}
