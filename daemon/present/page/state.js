// SPDX-License-Identifier: GPL-2.0-or-later
// The whole view, which lives in the URL's fragment: the server never sees that, and a file can have one.

/**
 * Times are milliseconds since 1970. A field that has its default is not in the URL.
 * @type {State}
 */
const DEFAULTS = {
  event: "",
  from: 0,
  to: 0, // The selection; 0 for the whole history.
  last: 0, // In their place: so long a time up to the newest window, which it follows.
  run: "",
  build: "",
  baseFrom: 0,
  baseTo: 0,
  baseRun: "",
  baseBuild: "",
  noBase: false, // Sets an exported base aside.
  only: [],
  not: [], // Filters, as "key=value".
  stack: "", // The timeline's key.
  bottomUp: false,
  flip: false,
  byKind: false,
  noWaits: false,
  zoom: "",
  waitZoom: "",
  search: "",
  by: "function",
  order: "",
  ascending: false,
  rows: 50,
  name: "",
  module: "",
  tab: "calls", // The chosen function.
  exact: false, // Reads every window, however long that takes.
};
/** The year 2255. */
const LARGEST_NUMBER = 9e12;
const ZOOM_PATH = /^[0-9a-z]{1,7}(\.[0-9a-z]{1,7})*$/;

export const WHOLE_RANGE = {from: 0, to: 0, last: 0, run: "", build: ""};
export const NO_BASE = {baseFrom: 0, baseTo: 0, baseRun: "", baseBuild: ""};

/**
 * What is unknown or makes no sense has its default.
 * @param {string} fragment
 */
export function parseState(fragment) {
  const given = new URLSearchParams(fragment.replace(/^#/, ""));
  const state = /** @type {State} */ (
    Object.fromEntries(
      Object.entries(DEFAULTS).map(([field, usual]) => {
        const text = given.get(field);
        if (text === null) return [field, usual];
        if (Array.isArray(usual))
          return [field, given.getAll(field).filter((filter) => /^[a-z]+=./s.test(filter))];
        if (typeof usual === "number")
          return [field, Number(text) > 0 && Number(text) < LARGEST_NUMBER ? Math.ceil(Number(text)) : usual];
        return [field, typeof usual === "boolean" ? text === "1" : text];
      }),
    )
  );
  if (!ZOOM_PATH.test(state.zoom)) state.zoom = "";
  if (!ZOOM_PATH.test(state.waitZoom)) state.waitZoom = "";
  if (state.to <= state.from) state.from = state.to = 0;
  if (state.baseTo <= state.baseFrom) Object.assign(state, NO_BASE);
  return state;
}

/** @param {State} state */
export function fragmentOf(state) {
  const given = new URLSearchParams();
  for (const [field, usual] of Object.entries(DEFAULTS)) {
    const value = state[/** @type {keyof State} */ (field)];
    if (Array.isArray(value)) value.forEach((each) => given.append(field, each));
    else if (value !== usual) given.set(field, value === true ? "1" : String(value));
  }
  return `#${given}`;
}

/**
 * A key and its value.
 * @param {string} filter
 */
export const splitFilter = (filter) => [
  filter.slice(0, filter.indexOf("=")),
  filter.slice(filter.indexOf("=") + 1),
];
