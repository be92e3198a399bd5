// SPDX-License-Identifier: GPL-2.0-or-later
// The title, the event, the range, the base and the filters.
import {button, byId, element, iconButton, refill, setPressed, showSwitch} from "../dom.js";
import {NO_BASE, WHOLE_RANGE, splitFilter} from "../state.js";
import {formatLength, printable} from "../words.js";

/** @type {[number, string][]} */
const PRESETS = [
  [9e5, "15m"],
  [36e5, "1h"],
  [864e5, "24h"],
  [6048e5, "7d"],
];
const USUAL_LIVE = 9e5;
const MOST_EVENT_BUTTONS = 4;

/** @typedef {import("../app.js").App} Shared */

/** @param {Shared} app */
export function widenRange(app) {
  const {from, to} = app.range;
  app.select({from: from - 1.5 * (to - from), to: to + 1.5 * (to - from)});
}

/** @param {Shared} app @param {number} lengths */
export function shiftRange(app, lengths) {
  const {from, to} = app.range;
  app.select({from: from + lengths * (to - from), to: to + lengths * (to - from)});
}

/** @param {string} key @param {string} value @param {() => void} remove */
function chip(key, value, remove, className = "") {
  const made = element(
    "li",
    `chip ${className}`,
    element("span", "muted", key),
    element("span", "value", printable(value)),
  );
  made.title = `${key} ${printable(value)}`;
  made.append(iconButton("close", `Remove ${key} ${printable(value)}`, remove));
  return made;
}

export class Toolbar {
  /** @param {Shared} app @param {() => void} compare */
  constructor(app, compare) {
    this.app = app;
    byId("moves").append(
      iconButton("earlier", "Earlier", () => shiftRange(app, -1)),
      iconButton("out", "Zoom out", () => widenRange(app)),
      iconButton("later", "Later", () => shiftRange(app, 1)),
    );
    byId("compare").onclick = compare;
    byId("set-base").onclick = () => {
      const {from, to} = app.range;
      app.go({
        ...WHOLE_RANGE,
        baseFrom: from,
        baseTo: to,
        baseRun: app.state.run,
        baseBuild: app.state.build,
        byKind: false,
      });
    };
    byId("live").hidden = !app.source.served;
    byId("live").onclick = () => {
      const {from, to} = app.range;
      if (app.state.last > 0) app.go({from, to, last: 0});
      else app.go({...WHOLE_RANGE, last: app.state.to > 0 ? Math.max(to - from, 6e4) : USUAL_LIVE});
    };
    byId("copy").hidden = !navigator.clipboard;
    byId("copy").onclick = () => this.copyLink();
    app.requests.listeners.push(() => this.showEvents());
  }

  async copyLink() {
    const copied = await navigator.clipboard.writeText(location.href).then(
      () => true,
      () => false,
    );
    byId("copy").textContent = copied ? "Copied" : "Copy the address";
    setTimeout(() => (byId("copy").textContent = "Copy link"), 1500);
  }

  showEvents() {
    const {app} = this;
    const hasWall = app.source.served && app.events.has("cpu-clock") && app.events.has("off-cpu");
    const names = [...new Set([...app.events.keys(), ...(hasWall ? ["wall"] : []), app.event])].filter(
      Boolean,
    );
    if (this.shownEvents === JSON.stringify([names, app.event])) return;
    this.shownEvents = JSON.stringify([names, app.event]);
    const choose = (/** @type {string} */ event) => app.go({event, zoom: ""});
    const list = /** @type {HTMLSelectElement} */ (byId("event-list"));
    list.hidden = names.length <= MOST_EVENT_BUTTONS;
    byId("events").hidden = !list.hidden || names.length === 0;
    list.replaceChildren(
      ...names.map((name) => new Option(printable(name), name, false, name === app.event)),
    );
    list.onchange = () => choose(list.value);
    showSwitch("events", list.hidden ? names.map((name) => [name, printable(name)]) : [], app.event, choose);
  }

  /**
   * The store may have grown since the page last asked.
   * @param {number} length
   */
  async showLast(length) {
    const {app} = this;
    const upToEnd = () => ({...WHOLE_RANGE, from: app.history.to - length, to: app.history.to});
    app.go(upToEnd());
    const asked = app.state;
    const about = await app.source.about().catch(() => app.about);
    if (app.state !== asked || about.to === app.about.to) return;
    app.learn(about);
    app.go(upToEnd(), true);
  }

  showRange() {
    const {app} = this;
    const {from, to} = app.range;
    const whole = app.history;
    const isWhole = app.state.to === 0 && app.state.last === 0;
    byId("range").replaceChildren(
      element("strong", "", formatLength(to - from)),
      " ",
      app.clock.span(app.range),
    );
    for (const move of byId("moves").querySelectorAll("button")) move.disabled = isWhole;
    byId("set-base").hidden = isWhole;
    setPressed(byId("live"), app.state.last > 0);
    const presets = PRESETS.filter(([length]) => length < whole.to - whole.from).map(([length, title]) => [
      String(length),
      title,
    ]);
    const chosen = isWhole ? "0" : String(app.state.last || (to === whole.to ? to - from : -1));
    showSwitch("presets", [...presets, ["0", "All"]], chosen, (length) => {
      if (length === "0") app.go(WHOLE_RANGE);
      else if (app.state.last > 0) app.go({last: Number(length)});
      else this.showLast(Number(length));
    });
  }

  /** @param {Side} base */
  baseChip({from, to, run, build}) {
    const {app} = this;
    const what = [
      run && `run ${run}`,
      build && `build ${build}`,
      from && to ? app.clock.span({from, to}) : "as exported",
    ];
    const made = chip(
      "base",
      what.filter(Boolean).join(", "),
      () => app.go({...NO_BASE, noBase: app.source.hasBase, order: ""}),
      "base",
    );
    if (!from || !to) return made;
    const others = {run, build, baseRun: app.state.run, baseBuild: app.state.build};
    made.lastChild?.before(
      iconButton("swap", "Swap the sides", () => app.compare(app.range, {from, to}, others)),
    );
    return made;
  }

  showChips() {
    const {app} = this;
    const {state, base} = app;
    const chips = base ? [this.baseChip(base)] : [];
    if (state.run) chips.push(chip("run", state.run, () => app.go(WHOLE_RANGE)));
    if (state.build) chips.push(chip("build", state.build, () => app.go({build: ""})));
    for (const kind of /** @type {const} */ (["only", "not"])) {
      for (const filter of state[kind]) {
        const [key, value] = splitFilter(filter);
        const remove = () => app.go({[kind]: state[kind].filter((other) => other !== filter)});
        chips.push(chip(kind === "not" ? `not ${key}` : key, value, remove));
      }
    }
    if (app.source.hasBase && !base)
      chips.push(
        element(
          "li",
          "",
          button("Compare with the exported base", () => app.go({noBase: false}), "link"),
        ),
      );
    refill(byId("chips"), chips);
    byId("selection").hidden = chips.length === 0;
  }

  update() {
    const title = printable(this.app.about.title);
    byId("title").textContent = byId("title").title = title;
    document.title = `${title} - pmcsample`;
    this.showEvents();
    this.showRange();
    this.showChips();
  }
}
