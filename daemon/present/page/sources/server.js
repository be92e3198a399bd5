// SPDX-License-Identifier: GPL-2.0-or-later
// The figures of a served page: each is asked of the API when it is to be shown.
import {epochOf} from "../clock.js";
import {splitFilter} from "../state.js";

/** KiB of stored windows for a first answer with stacks. Other answers cost less or more for each. */
const QUICK_KIB = 1024;
const REFINED_KIB = 24 * 1024;
/** A comparison reads two sides, and matches their code. */
const COMPARED_REACH = 0.55;
const TOKEN_KEY = "pmcsample-token";
const BUSY_PAUSE = 250;

export class NeedsToken extends Error {}

/**
 * It lasts as long as the tab.
 * @param {string} token
 */
export const keepToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

/** @param {Side} side @param {string} prefix */
function sideParameters({from, to, run, build}, prefix) {
  // The API's times are cut to milliseconds, so the true end of a window may lie just after them.
  const range = from === undefined || to === undefined ? {} : {since: epochOf(from), until: epochOf(to + 1)};
  return Object.entries({...range, run, build}).map(([name, value]) => [prefix + name, value]);
}

/**
 * With `alone`, other events are not read.
 * @param {Scope} scope
 */
function scopeParameters({event, now, base, only, not}, alone = false) {
  return [
    ...sideParameters(now, ""),
    ...(base ? sideParameters(base, "base-") : []),
    ...only.map(splitFilter),
    ...not.map((filter) => ["not", filter]),
    ["event", alone || event === "wall" ? event : ""],
  ];
}

/**
 * For a question that names its own function.
 * @param {Scope} scope
 */
function ofAnyCode(scope) {
  const stays = (/** @type {string} */ filter) => !/^(function|module)=/.test(filter);
  return {...scope, only: scope.only.filter(stays), not: scope.not.filter(stays)};
}

/** @implements {Source} */
export class ServerSource {
  constructor() {
    this.served = true;
    this.hasBase = false;
  }

  /**
   * @param {string} route
   * @param {(string | number | boolean | undefined)[][]} parameters Those that are empty or false are left out.
   * @param {Effort} [effort]
   * @returns {Promise<any>}
   */
  async get(route, parameters, effort, reach = 1) {
    const budget = effort && {quick: QUICK_KIB, refined: REFINED_KIB, exact: 0}[effort.level];
    const all = [...parameters, ["preview", budget && `${Math.round(budget * reach)}KiB`]];
    const query = new URLSearchParams(all.filter(([, value]) => value).map((pair) => pair.map(String)));
    const token = sessionStorage.getItem(TOKEN_KEY);
    const options = {
      signal: effort?.signal,
      headers: new Headers(token ? {Authorization: `Bearer ${token}`} : {}),
    };
    const response = await fetch(`api/${route}?${query}`, options).catch(() => {
      throw new Error("the server does not answer; see whether it is still running");
    });
    if (response.status === 429) {
      await new Promise((resume) => setTimeout(resume, BUSY_PAUSE));
      return this.get(route, parameters, effort, reach);
    }
    if (response.status === 401)
      throw new NeedsToken("the token is no longer right; reload the page to enter it");
    if (response.ok) return response.json();
    const isJson = response.headers.get("Content-Type") === "application/json";
    throw new Error(
      isJson ? (await response.json()).error : (await response.text()).trim() || response.statusText,
    );
  }

  about() {
    return this.get("store", []);
  }

  async builds() {
    return (await this.get("builds", [])).builds;
  }

  /** @param {Scope} scope @param {string} by @param {Effort} effort */
  timeline(scope, by, effort) {
    const readsOnlyFunctions = [...scope.only, ...scope.not].every((filter) =>
      /^(function|module|process|container|cgroup|build|mode|wait)=/.test(filter),
    );
    const parameters = [...scopeParameters(scope), ["show", scope.event], ["by", by]];
    return this.get("timeline", parameters, effort, readsOnlyFunctions ? 8 : 2);
  }

  /** @param {Scope} scope @param {Effort} effort */
  changes(scope, effort) {
    return this.get("changes", [...scopeParameters(scope, true), ["limit", 12]], effort, 4);
  }

  /** @param {Scope} scope @param {FlameView} view @param {Effort} effort */
  flame(scope, {bottomUp, zoom}, effort) {
    const parameters = [
      ...scopeParameters(scope, true),
      ["show", scope.event],
      ["bottom-up", bottomUp],
      ["zoom", zoom],
    ];
    return this.get("flame", parameters, effort, scope.base ? COMPARED_REACH : 1);
  }

  /** @param {Scope} scope @param {TableView} view @param {Effort} effort */
  table(scope, {rows, ...view}, effort) {
    const parameters = [
      ...scopeParameters(scope, scope.base !== null),
      ["show", scope.event],
      ["limit", rows],
    ];
    return this.get(
      "table",
      [...parameters, ...Object.entries(view)],
      effort,
      scope.base ? COMPARED_REACH : 1,
    );
  }

  /** @param {Scope} scope @param {FunctionName} wanted @param {Effort} effort */
  calls(scope, {name, module}, effort) {
    return this.get("function", [...scopeParameters(scope), ["name", name], ["in", module]], effort);
  }

  /** @param {Scope} scope @param {FunctionName} wanted @param {Effort} effort */
  annotate(scope, {name, module}, effort) {
    const parameters = [...scopeParameters(ofAnyCode(scope), true), ["name", name], ["module", module]];
    return this.get("annotate", parameters, effort, 4);
  }

  /**
   * @param {Scope} scope
   * @param {FunctionName} wanted
   * @param {Effort} effort
   */
  explain(scope, {name, module}, effort) {
    const parameters = [
      ...scopeParameters({...ofAnyCode(scope), event: ""}),
      ["function", name],
      ["module", module],
    ];
    return this.get("explain", parameters, effort, 4);
  }
}
