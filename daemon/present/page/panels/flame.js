// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph of the event, that of waiting beside it, and the search in both.
import {changeLegend, kindLegend} from "../colours.js";
import {byId, element, iconButton, onLookChange, setPressed, showSwitch, swatch} from "../dom.js";
import {Feed} from "../requests.js";
import {exactSearch, isCode, isFunction, textMatcher} from "../search.js";
import {formatRate, formatShare, printable} from "../words.js";
import {Graph} from "./graph.js";

const WAIT_EVENT = "off-cpu";

/**
 * A comparison's rows have the names that code has on both sides.
 * @param {FlameAnswer} tree
 * @param {FunctionName} wanted
 */
function framesOf({frames, marks}, wanted) {
  return (/** @type {number} */ frame) => {
    const [module, name] = marks?.[frame]?.labels.slice(-2).map(printable) ?? [];
    return isFunction(frames[frame], wanted) || (name === wanted.name && module === wanted.module);
  };
}

/** One graph with its answers. */
class Pane {
  /** @param {import("../app.js").App} app @param {string} id @param {"zoom" | "waitZoom"} field */
  constructor(app, id, field) {
    this.app = app;
    this.box = byId(id);
    this.field = field;
    this.feed = new Feed(app.requests, this.box);
    this.graph = new Graph(/** @type {HTMLElement} */ (this.box.querySelector(".port")), (zoom, frame) =>
      app.go({[field]: zoom, ...(frame && isCode(frame) ? {name: frame[0], module: frame[1]} : {})}),
    );
    /** The zoom that its tree was asked for. */
    this.asked = "";
    this.subject = "";
  }

  /** @param {string} event @param {() => void} show */
  load(event, show) {
    const {app, graph} = this;
    const scope = {...app.scope(true), event};
    const {bottomUp, [this.field]: zoom} = app.state;
    const subject = JSON.stringify([scope, bottomUp]);
    // A tree that lacks nothing serves every zoom.
    if (subject !== this.subject || graph.tree.pruned || !this.feed.answer || this.feed.stage === "loading")
      this.asked = zoom;
    this.subject = subject;
    const view = {bottomUp, zoom: this.asked};
    this.feed.load(
      [scope, view],
      (effort) => app.source.flame(scope, view, effort),
      (tree) => {
        graph.setTree(tree);
        show();
      },
    );
  }
}

export class FlamePanel {
  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    this.running = new Pane(app, "running", "zoom");
    this.waiting = new Pane(app, "waiting", "waitZoom");
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.search.oninput = () => app.go({search: this.search.value}, app.state.search !== "");
    this.search.addEventListener("keydown", ({key}) => {
      const {graph} = this.running;
      if (key === "Enter" && graph.look.found) graph.reveal(graph.look.found);
    });
    this.flip = byId("direction").insertAdjacentElement(
      "afterend",
      iconButton("flip", "Turn the graph over", () => app.go({flip: !app.state.flip})),
    );
    byId("unzoom").onclick = () => app.go({zoom: "", waitZoom: ""});
    byId("show-waits").onclick = () => app.go({noWaits: !app.state.noWaits});
    /** Whether the chosen function is to be scrolled to, once a tree has it. */
    this.seeking = app.state.name !== "";
    onLookChange(byId("legend"), () => this.draw());
  }

  update() {
    const {app} = this;
    const {state} = app;
    const mayWait = app.events.has(WAIT_EVENT) && app.event !== WAIT_EVENT && app.event !== "wall";
    byId("show-waits").hidden = !mayWait;
    setPressed(byId("show-waits"), !state.noWaits);
    if (this.flip) setPressed(this.flip, state.flip);
    this.waiting.box.hidden = !mayWait || state.noWaits;
    byId("graphs").classList.toggle("both", !this.waiting.box.hidden);
    byId("unzoom").hidden = state.zoom === "" && state.waitZoom === "";
    if (this.search.value !== state.search) this.search.value = state.search;
    showSwitch(
      "direction",
      [
        ["", "Top down"],
        ["up", "Bottom up"],
      ],
      state.bottomUp ? "up" : "",
      (way) => app.go({bottomUp: way === "up", zoom: "", waitZoom: ""}),
    );
    this.running.load(app.event, () => this.draw());
    if (this.waiting.box.hidden) this.waiting.feed.rest();
    else this.waiting.load(WAIT_EVENT, () => this.draw());
    this.draw();
  }

  /** For a function that was chosen elsewhere. */
  reveal() {
    this.seeking = true;
    this.draw();
    if (this.seeking) this.app.go({zoom: ""}, true);
    this.running.box.scrollIntoView({block: "nearest"});
  }

  /** What the search matches, and what to add to its share. Null for a wrong one. */
  matcher() {
    const {search} = this.app.state;
    const exact = exactSearch(search);
    if (!exact) {
      const matches = textMatcher(search);
      return (
        matches && {
          test: (/** @type {FrameFacts} */ frame) =>
            matches(frame[0]) || (isCode(frame) && matches(frame[1])),
          more: "",
        }
      );
    }
    const {graph} = this.running;
    const {frames} = graph.tree;
    const share = (/** @type {string} */ module) =>
      graph.shareUnder((frame) => isFunction(frames[frame], {...exact, module}));
    const modules = [
      ...new Set(frames.filter((frame) => isFunction(frame, exact)).map(([, module]) => module)),
    ].sort((a, b) => share(b) - share(a));
    const wanted = {...exact, module: modules[0] ?? exact.module};
    return {
      test: (/** @type {FrameFacts} */ frame) => isFunction(frame, wanted),
      more: modules.length > 1 ? ` in ${modules[0]}; for its namesake, add " in ${modules[1]}"` : "",
    };
  }

  /** @param {ReturnType<FlamePanel["matcher"]>} matcher */
  describeMatches(matcher) {
    const {app} = this;
    const {graph, feed} = this.running;
    const {name, search} = app.state;
    if (!feed.answer || (search === "" && name === "")) return "";
    if (search !== "" && !matcher) return "That is no regular expression";
    const {frames, pruned} = graph.tree;
    const matches =
      search !== "" && matcher
        ? (/** @type {number} */ frame) => matcher.test(frames[frame])
        : framesOf(graph.tree, app.state);
    const matching = new Set(
      pruned && app.source.shareUnder ? frames.filter((_, frame) => matches(frame)) : [],
    );
    const exact = pruned
      ? app.source.shareUnder?.(app.scope(), (frame) => matching.has(frame))
      : graph.shareUnder(matches);
    const share = exact ?? graph.shareUnder(matches);
    if (share === 0 && search === "") return "";
    if (share === 0) return exact === undefined ? "No frame that is wide enough to draw" : "No match";
    const what = search ? `match${matcher?.more}` : "in the chosen function";
    return `${exact === undefined ? "At least " : ""}${formatShare(share)} ${what}`;
  }

  draw() {
    const {app} = this;
    const {state} = app;
    const matcher = state.search === "" ? null : this.matcher();
    const judged = this.running.graph.tree.marks !== undefined && app.base !== null;
    for (const pane of this.waiting.box.hidden ? [this.running] : [this.running, this.waiting]) {
      const {graph} = pane;
      const {tree} = graph;
      const unit = pane === this.waiting ? "ns" : app.unitOf();
      const found = matcher && tree.frames.map(matcher.test);
      graph.show({
        zoom: state[pane.field],
        flip: state.flip,
        bottomUp: state.bottomUp,
        byChange: judged && !state.byKind,
        unit: pane.feed.answer ? unit : "",
        found: found && ((frame) => found[frame]),
        chosen: framesOf(tree, state),
      });
      const rate = /** @type {Element} */ (pane.box.querySelector(".rate"));
      rate.textContent =
        tree.active_seconds > 0 ? formatRate(tree.nodes[0][3] / tree.active_seconds, unit) : "";
    }
    if (this.seeking) this.seeking = !this.running.graph.reveal(this.running.graph.look.chosen);
    byId("matches").textContent = this.describeMatches(matcher);
    byId("colours").hidden = !judged;
    showSwitch(
      "colours",
      [
        ["", "By change"],
        ["kind", "By kind"],
      ],
      state.byKind ? "kind" : "",
      (way) => app.go({byKind: way === "kind"}),
    );
    const kinds = new Set(this.running.graph.tree.frames.map(([, , kind]) => kind));
    const legend = judged && !state.byKind ? changeLegend() : kindLegend(kinds);
    byId("legend").replaceChildren(
      ...legend.map(([colour, meaning]) => element("span", "", swatch(colour), meaning)),
    );
  }
}
