// SPDX-License-Identifier: GPL-2.0-or-later
// What a search matches: "text", "/regex/", or one function, as "=name" or "=name in module".

/** @param {FrameFacts} frame */
export const isCode = ([, , kind]) => kind !== "owner" && kind !== "stall" && kind !== "remark";

/**
 * Two files of one name are told apart by their paths.
 * @param {FrameFacts} frame
 * @param {FunctionName} wanted
 */
export const isFunction = (frame, {name, module}) =>
  isCode(frame) &&
  frame[0] === name &&
  (module === "" || frame[1] === module || frame[1].endsWith(`/${module}`));

/** @param {string} search @returns {FunctionName | null} */
export function exactSearch(search) {
  if (search.length < 2 || !search.startsWith("=")) return null;
  const [, name, module = ""] = search.match(/^=(.+) in (\S+)$/) ?? ["", search.slice(1)];
  return {name, module};
}

/**
 * Null for a regular expression that is wrong.
 * @param {string} search
 * @returns {((text: string) => boolean) | null}
 */
export function textMatcher(search) {
  if (!/^\/.+\/$/.test(search)) return (text) => text.toLowerCase().includes(search.toLowerCase());
  try {
    const pattern = new RegExp(search.slice(1, -1), "i");
    return (text) => pattern.test(text);
  } catch (wrong) {
    return null;
  }
}
