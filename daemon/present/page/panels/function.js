// SPDX-License-Identifier: GPL-2.0-or-later
// The chosen function: its figures, running and waiting, its callers and callees, its code and its verdict.
import {button, byId, element, iconButton, meter, showSwitch} from "../dom.js";
import {nameElement} from "../names.js";
import {Feed} from "../requests.js";
import {isCode} from "../search.js";
import {formatMargin, formatRate, formatShare, printable} from "../words.js";
import {showListing} from "./listing.js";
import {shareCell} from "./table.js";
import {boundWords, verdictElements} from "./verdict.js";

const TABS = [
  ["calls", "Calls"],
  ["source", "Source"],
  ["instructions", "Instructions"],
  ["verdict", "Verdict"],
];

/** @param {string} title @param {Figures} figures @param {string} unit */
const statistic = (title, {share, share_low: low, share_high: high, per_second: rate}, unit) =>
  element(
    "div",
    "",
    element("span", "caption", title),
    element("strong", "", formatShare(share), element("small", "", ` ${formatMargin(low, high)}`)),
    element("span", "muted", formatRate(rate, unit)),
  );

export class FunctionPanel {
  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    this.callsFeed = new Feed(app.requests, byId("figures-box"));
    this.codeFeed = new Feed(app.requests, byId("code-box"));
    this.verdictFeed = new Feed(app.requests, byId("verdict-box"));
    /** @type {Annotation | null} */
    this.annotation = null;
    this.shownTab = "";
    byId("function-actions").append(
      button("Only its stacks", () => app.addFilters("only", [`under=${app.state.name}`])),
      iconButton("close", "Close", () => app.go({name: "", module: ""})),
    );
  }

  update() {
    const {app} = this;
    const {name, module} = app.state;
    byId("function").hidden = name === "";
    byId("lower").classList.toggle("both", name !== "");
    const tab = TABS.some(([known]) => known === app.state.tab) ? app.state.tab : "calls";
    const showsCode = name !== "" && (tab === "source" || tab === "instructions");
    if (!showsCode) this.codeFeed.rest();
    this.updateVerdict(tab);
    if (name === "") return this.callsFeed.rest();
    byId("function-name").replaceChildren(nameElement(name));
    byId("function-module").textContent = module;
    showSwitch("tabs", TABS, tab, (chosen) => app.go({tab: chosen}));
    byId("calls").hidden = tab !== "calls";
    byId("code-box").hidden = !showsCode;
    const [scope, wanted] = [app.scope(), {name, module}];
    this.callsFeed.load(
      [scope, wanted],
      (effort) => app.source.calls(scope, wanted, effort),
      (answer) => this.showCalls(answer),
    );
    if (!showsCode) return;
    const isNew = this.codeFeed.load(
      [scope, wanted],
      (effort) => app.source.annotate(scope, wanted, effort),
      (answer) => {
        this.annotation = answer;
        this.showCode();
      },
    );
    if (!isNew && this.shownTab !== tab) this.showCode();
  }

  /**
   * Where cycles were counted, the verdict is beside the function's name whatever the tab.
   * @param {string} tab
   */
  updateVerdict(tab) {
    const {app} = this;
    const [scope, wanted] = [app.scope(), {name: app.state.name, module: app.state.module}];
    const hasCycles = [...app.events.keys()].some((event) => event.startsWith("cycles"));
    const asks = wanted.name !== "" && (hasCycles || tab === "verdict");
    byId("verdict-box").hidden = tab !== "verdict";
    if (!asks) this.verdictFeed.rest();
    const isNew =
      asks &&
      this.verdictFeed.load(
        [{...scope, event: ""}, wanted],
        (effort) => app.source.explain(scope, wanted, effort),
        (answer) => {
          const [row] = answer.rows;
          byId("bound").textContent = row && row.bound !== "unknown" ? boundWords(row) : "";
          byId("verdict").replaceChildren(...verdictElements(answer));
        },
      );
    if (isNew || !asks) byId("bound").textContent = "";
  }

  showCode() {
    this.shownTab = this.app.state.tab;
    if (this.annotation)
      showListing(byId("code"), this.annotation, this.app.event, this.shownTab === "source");
  }

  /** @param {string} title @param {Neighbour[]} neighbours */
  list(title, neighbours) {
    const items = neighbours.map((neighbour) => {
      const [name, module] = neighbour.frame;
      const item = button("", () => this.app.go({name, module}), "neighbour");
      item.append(shareCell(neighbour), nameElement(name), element("span", "muted", module));
      item.disabled = !isCode(neighbour.frame);
      return item;
    });
    return element(
      "div",
      "",
      element("h3", "caption", title),
      ...(items.length > 0 ? items : [element("p", "hint", "None")]),
    );
  }

  /** @param {FunctionAnswer} answer */
  showCalls({events}) {
    const {app} = this;
    const shown = events.find(({name}) => name === app.event);
    const waiting = events.find(
      ({name, waits}) => waits.length > 0 && (name === "off-cpu" || name === app.event),
    );
    const figures = shown
      ? [statistic("Self", shown.self, app.unitOf()), statistic("With callees", shown.total, app.unitOf())]
      : [];
    if (waiting && waiting !== shown) figures.push(statistic("Waiting", waiting.total, "ns"));
    const reasons = (waiting?.waits ?? []).map(({frame, share}) =>
      meter(share, `${printable(frame[0])} ${formatShare(share)}`),
    );
    byId("figures").replaceChildren(
      ...figures,
      ...(reasons.length > 0 ? [element("div", "reasons", ...reasons)] : []),
    );
    byId("calls").replaceChildren(
      this.list("Called by", shown?.callers ?? []),
      this.list("Calls", shown?.callees ?? []),
    );
  }
}
