// SPDX-License-Identifier: GPL-2.0-or-later
// Elements. A name only ever enters the page as a text node, or as an attribute that is text.

/** Paths on a grid of 16. */
const ICONS = {
  close: "M4 4l8 8M12 4l-8 8",
  filter: "M2 3h12l-4.5 5.5v4l-3 1.5v-5.5z",
  hide: "M14 8a6 6 0 1 1-12 0a6 6 0 1 1 12 0M4 12l8-8",
  earlier: "M10 3l-5 5l5 5",
  later: "M6 3l5 5l-5 5",
  out: "M12 7a5 5 0 1 1-10 0a5 5 0 1 1 10 0M11 11l3 3M5 7h4",
  flip: "M5 13v-10M2 6l3-3l3 3M11 3v10M8 10l3 3l3-3",
  swap: "M3 5h10M10 2l3 3l-3 3M13 11h-10M6 8l-3 3l3 3",
};

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} text @param {() => void} press */
export function button(text, press, className = "") {
  return Object.assign(element("button", className, text), {type: "button", onclick: press});
}

/** @param {keyof ICONS} name @param {string} meaning @param {() => void} press */
export function iconButton(name, meaning, press) {
  const made = button("", press, "icon");
  made.title = meaning;
  made.setAttribute("aria-label", meaning);
  const drawing = made.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
  drawing.setAttribute("viewBox", "0 0 16 16");
  drawing.appendChild(document.createElementNS(drawing.namespaceURI, "path")).setAttribute("d", ICONS[name]);
  return made;
}

/** @param {Element} target @param {boolean} pressed */
export const setPressed = (target, pressed) => target.setAttribute("aria-pressed", String(pressed));

/**
 * Replaces the children, and gives the keyboard's focus to the control that takes the place of its holder.
 * @param {Element} parent
 * @param {(Node | string)[]} children
 */
export function refill(parent, children) {
  const controls = () => /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("button")]);
  const focused = controls().findIndex((control) => control === document.activeElement);
  parent.replaceChildren(...children);
  if (focused >= 0) controls()[Math.min(focused, controls().length - 1)]?.focus({preventScroll: true});
}

/**
 * A row of buttons, of which one is pressed.
 * @param {string} id
 * @param {string[][]} choices Each is a value and its title.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function showSwitch(id, choices, chosen, choose) {
  refill(
    byId(id),
    choices.map(([value, title]) => {
      const made = button(title, () => choose(value));
      setPressed(made, value === chosen);
      return made;
    }),
  );
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("i", "swatch");
  made.style.background = colour;
  return made;
}

/**
 * A figure over a bar of its size.
 * @param {number} share
 * @param {(Node | string)[]} children
 */
export function meter(share, ...children) {
  const made = element("span", "meter", ...children);
  made.style.setProperty("--share", `${Math.min(100, 100 * share)}%`);
  return made;
}

/**
 * Shows lines beside a point of the window. Without any, it hides the tip.
 * @param {{clientX: number, clientY: number}} point
 * @param {(Node | string)[]} lines
 */
export function showTip({clientX, clientY}, lines) {
  const tip = byId("tip");
  tip.hidden = lines.length === 0;
  if (tip.hidden) return;
  tip.replaceChildren(...lines.map((line) => element("div", "", line)));
  tip.style.left = "0";
  const {clientWidth, clientHeight} = document.documentElement;
  const below = clientY + 18;
  const fitsBelow = below + tip.offsetHeight < clientHeight;
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${fitsBelow ? below : Math.max(0, below - 30 - tip.offsetHeight)}px`;
}

export const hideTip = () => showTip({clientX: 0, clientY: 0}, []);

/**
 * For a screen reader.
 * @param {(Node | string)[]} lines
 */
export function announce(lines) {
  byId("spoken").textContent = lines
    .map((line) => (typeof line === "string" ? line : line.textContent))
    .join(". ");
}

/**
 * Clears a canvas and readies it for drawing in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
export function blankCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11.5px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  Object.assign(pen, {letterSpacing: "0.01px"}); // Which turns ligatures off.
  return pen;
}

/**
 * Calls back when what a canvas drew has gone stale.
 * @param {Element} box
 * @param {() => void} draw
 */
export function onLookChange(box, draw) {
  let width = box.clientWidth;
  new ResizeObserver(() => {
    if (width !== box.clientWidth) requestAnimationFrame(draw);
    width = box.clientWidth;
  }).observe(box);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}
