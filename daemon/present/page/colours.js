// SPDX-License-Identifier: GPL-2.0-or-later
// The colours of frames and of the timeline's series. Those of the page itself are in styles/theme.css.

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/**
 * Hue and saturation.
 * @type {Record<string, number[]>}
 */
const KIND_COLOURS = {
  program: [34, 90],
  library: [165, 45],
  kernel: [215, 72],
  jit: [262, 62],
  interpreted: [335, 62],
};
const [MORE_HUE, LESS_HUE] = [4, 212];

/** @param {string} name */
export const pageColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * A `strength` of 0 nearly fades into the page. At 1, text on it still reads well.
 * @param {number} hue
 * @param {number} saturation
 * @param {number} strength
 */
function shade(hue, saturation, strength) {
  return darkScheme.matches
    ? `hsl(${hue} ${saturation * 0.68}% ${19 + 19 * strength}%)`
    : `hsl(${hue} ${saturation}% ${93 - 26 * strength}%)`;
}

export const plainColour = () => shade(220, 16, 0.12);

/**
 * A name always has the same shade, which tells it from its neighbours.
 * @param {string} kind
 * @param {number} id
 */
export function kindColour(kind, id) {
  if (!KIND_COLOURS[kind]) return kind === "owner" || kind === "stall" ? plainColour() : shade(220, 8, 0.4);
  const [hue, saturation] = KIND_COLOURS[kind];
  return shade(hue + (id >>> 28) / 2 - 4, saturation, 0.45 + ((id >>> 20) & 255) / 700);
}

/**
 * Twice or half is the strongest.
 * @param {Change | undefined} change
 */
export function changeColour(change) {
  if (change?.verdict !== "changed") return plainColour();
  const strength = Math.min(1, Math.abs(Math.log2(change.value / change.base)));
  return shade(change.value > change.base ? MORE_HUE : LESS_HUE, 65 + 25 * strength, 0.45 + 0.55 * strength);
}

/** Pairs of a colour and its meaning. */
export const changeLegend = () => [
  [shade(MORE_HUE, 90, 1), "more"],
  [shade(LESS_HUE, 90, 1), "less"],
  [plainColour(), "not marked by diff"],
];

/** @param {Set<string>} kinds */
export const kindLegend = (kinds) =>
  Object.entries(KIND_COLOURS)
    .filter(([kind]) => kinds.has(kind))
    .map(([kind, [hue, saturation]]) => [shade(hue, saturation, 0.65), kind]);

const SERIES_COLOURS = 8;

/** Gives a series the colour that it had before, as long as no other that is shown has that. */
export class SeriesColours {
  constructor() {
    /** @type {Map<Label, number>} */
    this.known = new Map();
  }

  /**
   * The names of their colours, and last of that for all others.
   * @param {Label[]} series
   */
  of(series) {
    const free = new Set(Array(SERIES_COLOURS).keys());
    const kept = series.map((label) => free.delete(this.known.get(label) ?? -1));
    series.forEach((label, index) => {
      if (kept[index]) return;
      const [next] = free;
      free.delete(next);
      this.known.set(label, next);
    });
    return [...series.map((label) => `series-${this.known.get(label)}`), "series-other"];
  }
}
