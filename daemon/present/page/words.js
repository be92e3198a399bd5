// SPDX-License-Identifier: GPL-2.0-or-later
// Figures as text, and text into the page. A name only ever enters it as a text node.

const byId = (id) => document.getElementById(id);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), {textContent: text, className});
}

function formatAmount(amount, event) {
  if (amount === 0) return "0";
  const prefixes = event.time ? [" ns", " us", " ms", " s"] : ["", " k", " M", " G", " T", " P", " E"];
  let prefix = 0;
  for (; amount >= 999.95 && prefix + 1 < prefixes.length; prefix++) amount /= 1000;
  return amount.toFixed(amount < 9.9995 ? 3 : amount < 99.995 ? 2 : 1) + prefixes[prefix];
}

const formatRate = (rate, event) => `${formatAmount(rate, event)}/s`;
const formatCount = (count) => count.toLocaleString("en-US");
const formatSamples = (count) => `${formatCount(count)} sample${count === 1 ? "" : "s"}`;

function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

function formatChange({rate, baseRate}) {
  if (baseRate === 0) return rate === 0 ? "" : "new";
  if (rate === 0) return "gone";
  const ratio = rate / baseRate;
  return ratio >= 10 ? `x${ratio.toFixed(1)}` : `${ratio >= 1 ? "+" : ""}${(100 * ratio - 100).toFixed(1)}%`;
}

/** "2026-12-24 03:10:00.000", in the zone of the machine that wrote the page. */
function formatTime(profile, milliseconds) {
  return new Date(milliseconds + profile.zoneOffset).toISOString().replace("T", " ").slice(0, -1);
}

function formatSpan(profile, from, to) {
  const end = to - from < 10000 ? 23 : 19;
  const [first, last] = [from, to].map((time) => formatTime(profile, time).slice(0, end));
  return `${first} to ${last.slice(first.slice(0, 10) === last.slice(0, 10) ? 11 : 0)} ${profile.zone}`;
}

/** Shows `lines` beside the pointer; none hide the tip. */
function showTip(pointer, lines) {
  const tip = byId("tip");
  tip.hidden = lines.length === 0;
  if (tip.hidden) return;
  tip.replaceChildren(...lines.map((line) => element("div", line)));
  tip.style.left = "0";
  const {clientWidth, clientHeight} = document.documentElement;
  const below = pointer.clientY + 18;
  tip.style.left = `${Math.max(0, Math.min(pointer.clientX + 12, clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top =
      `${below + tip.offsetHeight < clientHeight ? below : Math.max(0, below - 30 - tip.offsetHeight)}px`;
}

/** Clears a canvas and readies it for drawing in CSS pixels. */
function blankCanvas(canvas, height) {
  const width = canvas.clientWidth;
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return {pen, width};
}
