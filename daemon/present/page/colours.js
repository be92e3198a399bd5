// SPDX-License-Identifier: GPL-2.0-or-later
// The colours of frames: by the kind of code, or by the change in its rate.

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** Hue and saturation. */
const KIND_COLOURS = {
  program: [40, 85],
  library: [150, 42],
  kernel: [212, 66],
  jit: [265, 55],
  interpreted: [330, 50]
};
const [MORE_HUE, LESS_HUE] = [5, 215];

const pageColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A `strength` of 0 nearly fades into the page. At 1, text on it still reads well. */
function shade(hue, saturation, strength) {
  return darkScheme.matches ? `hsl(${hue} ${saturation * 0.8}% ${19 + 19 * strength}%)` :
                              `hsl(${hue} ${saturation}% ${92 - 28 * strength}%)`;
}

const plainColour = () => shade(215, 10, 0.15);

/** A name always has the same shade, which tells it from its neighbours. */
function kindColour({name, kind}) {
  if (!KIND_COLOURS[kind]) return kind === "owner" ? plainColour() : shade(215, 4, 0.55);
  let hash = 0;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash + name.charCodeAt(at), 0x9e3779b1) >>> 0;
  const [hue, saturation] = KIND_COLOURS[kind];
  return shade(hue + (hash >>> 28) - 8, saturation, 0.45 + ((hash >>> 20) & 255) / 640);
}

/** Twice or half the rate is the strongest. */
function changeColour({rate, baseRate, clear}) {
  if (!clear) return plainColour();
  const strength = Math.min(1, Math.abs(Math.log2(rate / baseRate)));
  return shade(rate > baseRate ? MORE_HUE : LESS_HUE, 40 + 45 * strength, 0.25 + 0.75 * strength);
}

/** Pairs of a colour and its meaning. */
function legendOf(profile, byChange) {
  if (byChange) {
    return [
      [shade(MORE_HUE, 85, 1), "more"], [shade(LESS_HUE, 85, 1), "less"], [plainColour(), "within noise"]
    ];
  }
  return Object.entries(KIND_COLOURS)
      .filter(([kind]) => profile.frames.some((frame) => frame.kind === kind))
      .map(([kind, [hue, saturation]]) => [shade(hue, saturation, 0.65), kind]);
}
