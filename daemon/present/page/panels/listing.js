// SPDX-License-Identifier: GPL-2.0-or-later
// A function's source lines or instructions, each with its part of the function's own samples.
import {element, meter} from "../dom.js";
import {formatShare, printable} from "../words.js";

/** A longer listing leaves out the instructions that are far from any sample. */
const MOST_INSTRUCTIONS = 1500;
const INSTRUCTION_CONTEXT = 6;

/** @param {string} text */
const codeText = (text) => printable(text.replaceAll("\t", "    "));

/** @param {number} total @param {number} whole @param {string} place @param {string} text */
function codeLine(total, whole, place, text) {
  const share = total / (whole || 1);
  const line = element(
    "tr",
    share >= 0.1 ? "hot" : "",
    element("td", "share", total > 0 ? meter(share, formatShare(share)) : ""),
    element("td", "place", place),
    element("td", "code", text),
  );
  line.dataset.share = String(share);
  return line;
}

/** @param {string} text */
const remarkLine = (text, style = "between") =>
  element("tr", style, Object.assign(element("td", "", text), {colSpan: 3}));

/**
 * The file with most samples comes first.
 * @param {Instruction[]} instructions
 * @param {number} event
 * @param {number} whole
 */
function sourceLines(instructions, event, whole) {
  /** @type {Map<string, {total: number, lines: Map<number, {total: number, source: string | null}>}>} */
  const files = new Map();
  for (const {file, line, source, total} of instructions) {
    if (file === null || line === null) continue;
    const sums = files.get(file) ?? {total: 0, lines: new Map()};
    files.set(file, sums);
    sums.total += total[event];
    sums.lines.set(line, {source, total: (sums.lines.get(line)?.total ?? 0) + total[event]});
  }
  return [...files]
    .sort((a, b) => b[1].total - a[1].total)
    .filter(([, sums], index) => index === 0 || sums.total > 0)
    .flatMap(([file, {lines}]) => [
      remarkLine(printable(file), "file"),
      ...[...lines]
        .sort((a, b) => a[0] - b[0])
        .map(([number, {total, source}]) => codeLine(total, whole, String(number), codeText(source ?? ""))),
    ]);
}

/** @param {Instruction[]} instructions @param {number} event @param {number} whole */
function instructionLines(instructions, event, whole) {
  const isShown = (/** @type {number} */ index) =>
    instructions.length <= MOST_INSTRUCTIONS ||
    instructions
      .slice(Math.max(0, index - INSTRUCTION_CONTEXT), index + INSTRUCTION_CONTEXT)
      .some(({total}) => total[event] > 0);
  return instructions.flatMap(({address, text, target_name: target, file, line, source, total}, index) => {
    if (!isShown(index)) return index > 0 && isShown(index - 1) ? [remarkLine("\u22ef")] : [];
    const before = instructions[index - 1];
    const starts = file !== null && (before?.file !== file || before.line !== line);
    const heading = starts
      ? [remarkLine(`${printable(file.split("/").at(-1) ?? "")}:${line}  ${codeText(source?.trim() ?? "")}`)]
      : [];
    return [
      ...heading,
      codeLine(
        total[event],
        whole,
        address.toString(16),
        codeText((text ?? "") + (target ? ` <${target}>` : "")),
      ),
    ];
  });
}

/**
 * @param {HTMLElement} port
 * @param {Annotation} answer
 * @param {string} name The event's.
 * @param {boolean} asSource
 */
export function showListing(port, {events, instructions, warnings = []}, name, asSource) {
  const event = Math.max(
    0,
    events.findIndex((each) => each.name === name),
  );
  const whole = instructions.reduce((sum, {total}) => sum + total[event], 0);
  const lines = (asSource ? sourceLines : instructionLines)(instructions, event, whole);
  const none = element(
    "p",
    "empty",
    asSource ? "This function has no source lines." : "No sample has an address here.",
  );
  const body = element("tbody");
  for (const line of lines) body.append(line);
  port.replaceChildren(
    lines.length > 0 ? element("table", "listing", body) : none,
    ...warnings.map((line) => element("p", "hint", printable(line))),
  );
  const hottest = lines.reduce(
    (most, line) => (Number(line.dataset.share) > Number(most.dataset.share ?? 0) ? line : most),
    lines[0],
  );
  if (hottest)
    port.scrollTop +=
      hottest.getBoundingClientRect().top - port.getBoundingClientRect().top - port.clientHeight / 2;
}
