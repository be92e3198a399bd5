// SPDX-License-Identifier: GPL-2.0-or-later
// Long names, as C++ and Rust have them, in little room.
import {element} from "./dom.js";

const LONGEST_PARSED = 4000;
/** Each bracket that is never closed costs a pass over the name. */
const MOST_UNCLOSED = 4;
const OPERATOR =
  /operator(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|&&|\|\||\+\+|--|[-+*/%^&|~!=<>,]=?| (?:new|delete)(?:\[\])?)/y;
const QUALIFIERS = /(?: const| volatile| &&?| noexcept)*/y;

/**
 * Where the bracket at `open` is closed, or 0.
 * @param {string} name
 * @param {number} open
 */
function endOfGroup(name, open) {
  for (let at = open, depth = 0; at < name.length; at++) {
    OPERATOR.lastIndex = at;
    if (OPERATOR.test(name)) at = OPERATOR.lastIndex - 1;
    else if ("<({".includes(name[at])) depth++;
    else if (">)}".includes(name[at]) && name[at - 1] !== "-" && --depth === 0) return at + 1;
  }
  return 0;
}

/**
 * `parts` are its scopes and its own name, without the return type, template arguments and parameters. Its own
 * name lies from `start` to `end`.
 * @param {string} whole
 */
export function parseName(whole) {
  const name = whole.slice(0, LONGEST_PARSED);
  let [parts, start, end, named, unclosed] = [[""], 0, 0, false, 0];
  const keep = (/** @type {number} */ from, /** @type {number} */ to) => {
    parts[parts.length - 1] += name.slice(from, to);
    return to;
  };
  for (let at = 0; at < name.length;) {
    const own = parts[parts.length - 1];
    OPERATOR.lastIndex = at;
    const opens = unclosed < MOST_UNCLOSED && "<({".includes(name[at]);
    const close = opens ? endOfGroup(name, at) : 0;
    if (opens && !close) unclosed++;
    if (own === "" && OPERATOR.test(name)) {
      at = keep(at, OPERATOR.lastIndex);
      if (name.startsWith(" <", at)) at++;
    } else if (name.startsWith("::", at)) {
      parts.push("");
      [start, end, at] = [at + 2, 0, at + 2];
    } else if (close && (own === "" || /[. ]$/.test(own) || name[at] === "{")) {
      at = keep(at, close);
    } else if (close) {
      end ||= at;
      named ||= name[at] === "(";
      QUALIFIERS.lastIndex = close;
      at = name[at] === "(" && QUALIFIERS.test(name) ? QUALIFIERS.lastIndex : close;
    } else if (
      name[at] === " " &&
      !named &&
      !own.startsWith("operator") &&
      /^ [^[]*>\(/.test(name.slice(at))
    ) {
      // Only a template's name starts with its return type.
      [parts, start, end, at] = [[""], at + 1, 0, at + 1];
    } else {
      at = keep(at, at + 1);
    }
  }
  return {parts: parts.filter((part) => part !== "(anonymous namespace)"), start, end: end || whole.length};
}

/**
 * Gives up parameters and template arguments, then outer scopes, and at last the end.
 * @param {string} name
 * @param {(text: string) => boolean} fits
 */
export function fitName(name, fits) {
  if (fits(name)) return name;
  const {parts} = parseName(name);
  for (let first = 0; first < parts.length; first++) {
    if (fits(parts.slice(first).join("::"))) return parts.slice(first).join("::");
  }
  const own = parts[parts.length - 1] ?? "";
  // These ends are all that tells such functions apart.
  const telling =
    own.match(/\+0x[0-9a-f]+$/)?.[0] ?? own.match(/^operator\W/)?.input?.replace("operator", "op");
  if (telling) return fits(telling) ? telling : "";
  let [low, high] = [0, Math.min(own.length, 400)];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(`${own.slice(0, middle)}\u2026`)) low = middle;
    else high = middle - 1;
  }
  return low > 1 ? `${own.slice(0, low)}\u2026` : "";
}

/**
 * The whole name, whose scope and parameters give way first where it must fit one line.
 * @param {string} name
 */
export function nameElement(name) {
  const {start, end} = parseName(name);
  const made = element(
    "span",
    "name",
    element("span", "scope", element("bdi", "", name.slice(0, start))),
    element("span", "own", name.slice(start, end)),
    element("span", "parameters", name.slice(end)),
  );
  made.title = name;
  return made;
}
