// SPDX-License-Identifier: GPL-2.0-or-later
// The selection's rows by any key, with their margins and, beside a base, their changes.
import {button, byId, element, iconButton, meter, refill, showSwitch} from "../dom.js";
import {nameElement} from "../names.js";
import {Feed} from "../requests.js";
import {exactSearch, textMatcher} from "../search.js";
import {
  changeClass,
  formatAmount,
  formatChange,
  formatCount,
  formatMargin,
  formatShare,
  printable,
  verdictWords,
} from "../words.js";
import {keyTitle} from "./timeline.js";

/** @typedef {{title: string, order: string, style: string, cell: (row: Row) => Node | string}} Column */

const USUAL_KEYS = ["function", "module", "process", "container"];
const TYPING_PAUSE = 200;

/** @param {Figures} figures */
export const shareCell = ({share, share_low: low, share_high: high}) =>
  meter(share, formatShare(share), element("small", "", ` ${formatMargin(low, high)}`));

/** @param {Change} change */
function changeCell(change) {
  const cell = element("span", changeClass(change), formatChange(change));
  cell.title = verdictWords(change);
  return cell;
}

export class TablePanel {
  /**
   * @param {import("../app.js").App} app
   * @param {() => void} reveal Shows the chosen function in the graph.
   */
  constructor(app, reveal) {
    this.app = app;
    this.reveal = reveal;
    this.table = /** @type {HTMLTableElement} */ (byId("table"));
    this.feed = new Feed(app.requests, byId("table-box"));
    this.others = /** @type {HTMLSelectElement} */ (byId("other-keys"));
    this.others.onchange = () => this.group(this.others.value);
    /** @type {{line: HTMLElement, wanted: FunctionName | null}[]} */
    this.lines = [];
    this.searched = app.state.search;
    byId("more").onclick = () => app.go({rows: app.state.rows * 4}, true);
    this.table.onkeydown = (key) => {
      const line = document.activeElement?.closest("tbody tr");
      const next = {ArrowUp: line?.previousElementSibling, ArrowDown: line?.nextElementSibling}[key.key];
      next?.querySelector("button")?.focus();
      if (next) key.preventDefault();
    };
  }

  /** @param {string} by */
  group(by) {
    this.app.go({by, order: "", ascending: false, rows: 50});
  }

  get order() {
    return this.app.state.order || (this.app.base ? "change" : "self");
  }

  update() {
    const {app} = this;
    const {by, ascending, rows} = app.state;
    const usual = USUAL_KEYS.filter((key) => app.about.keys.includes(key));
    const others = app.about.keys.filter((key) => !usual.includes(key));
    showSwitch(
      "groups",
      usual.map((key) => [key, keyTitle(key)]),
      by,
      (key) => this.group(key),
    );
    this.others.hidden = others.length === 0;
    this.others.replaceChildren(
      Object.assign(new Option("Other key", ""), {disabled: true}),
      ...others.map((key) => new Option(keyTitle(key), key)),
    );
    this.others.value = others.includes(by) ? by : "";

    const exact = exactSearch(app.state.search);
    const search = exact?.name ?? (textMatcher(app.state.search) ? app.state.search : "");
    const [scope, view] = [app.scope(true), {by, order: this.order, ascending, rows, search}];
    const pause = app.source.served && search !== this.searched ? TYPING_PAUSE : 0;
    this.searched = search;
    this.feed.load(
      [scope, view, exact],
      async (effort) => {
        if (pause && effort.level === "quick") await new Promise((resume) => setTimeout(resume, pause));
        return app.source.table(scope, view, effort);
      },
      (answer) => this.show(answer, exact),
    );
    this.markChosen();
  }

  markChosen() {
    const {name, module} = this.app.state;
    for (const {line, wanted} of this.lines)
      line.classList.toggle("chosen", wanted?.name === name && wanted.module === module);
  }

  /**
   * The key that was asked for comes first.
   * @param {TableAnswer} answer
   * @returns {Column[]}
   */
  columns({by, rows, comparison}) {
    const {app} = this;
    const unit = app.unitOf();
    const keys = [...by].sort((a, b) => Number(b === app.state.by) - Number(a === app.state.by));
    /** @type {Column[]} */
    const columns = keys.map((key, index) => ({
      title: keyTitle(key),
      order: key,
      style: index === 0 ? "label" : "label minor",
      cell(row) {
        const label = printable(row.labels[by.indexOf(key)]);
        if (index === 0) return element("button", "row", nameElement(label));
        return Object.assign(element("span", "muted", label), {title: label});
      },
    }));
    const add = (
      /** @type {string} */ title,
      /** @type {string} */ order,
      /** @type {Column["cell"]} */ cell,
      style = "",
    ) => columns.push({title, order, style, cell});
    const per = comparison?.per === "run" ? "run" : "s";
    if (comparison) add("Change", "change", (row) => (row.change ? changeCell(row.change) : ""));
    add("Self", "self", shareCell, "share");
    if (rows.some((row) => row.inclusive_share !== undefined))
      add("Total", "total", (row) => formatShare(row.inclusive_share ?? 0), comparison ? "minor spare" : "");
    if (comparison) add(`Base/${per}`, "base", (row) => formatAmount(row.change?.base ?? 0, unit), "minor");
    add(
      comparison ? `Now/${per}` : `${printable(app.event)}/s`,
      `rate:${app.event}`,
      (row) => formatAmount(row.change?.value ?? row.per_second, unit),
      "minor",
    );
    for (const event of Object.keys(rows[0]?.rates ?? {})) {
      const title = app.events.get(event)?.waits ? "Waiting/s" : `${printable(event)}/s`;
      add(
        title,
        `rate:${event}`,
        (row) => formatAmount(row.rates?.[event] ?? 0, app.unitOf(event)),
        "minor spare",
      );
    }
    add("Samples", "samples", (row) => formatCount(row.samples), "minor spare");
    return columns;
  }

  /** @param {Column} column */
  titleCell({title, order, style}) {
    const {ascending} = this.app.state;
    const sorted = order === this.order;
    const cell = element(
      "th",
      style,
      button(title, () => this.app.go({order, ascending: sorted ? !ascending : style.includes("label")})),
    );
    cell.scope = "col";
    if (sorted) cell.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    if (order === "self") cell.title = "Its own share, with the margin of 95%";
    return cell;
  }

  /** @param {Row} row @param {string[]} by @param {Column[]} columns */
  line(row, by, columns) {
    const {app} = this;
    const labelOf = (/** @type {string} */ key) => row.labels[by.indexOf(key)];
    const wanted =
      by.includes("function") && app.state.by !== "inlined" && labelOf("module")
        ? {name: printable(labelOf("function")), module: printable(labelOf("module"))}
        : null;
    const filters = by
      .filter((key) => ![null, ""].includes(/** @type {string} */ (labelOf(key))))
      .map((key) => `${key}=${labelOf(key)}`);
    const own = filters.filter((filter) => filter.startsWith(`${app.state.by}=`));
    const keep = () =>
      app.state.by === "run" ? app.go({run: String(labelOf("run"))}) : app.addFilters("only", filters);
    const actions = element(
      "td",
      "actions",
      iconButton("filter", "Only this", keep),
      iconButton("hide", "Leave this out", () => app.addFilters("not", own)),
    );
    const line = element(
      "tr",
      "",
      ...columns.map(({style, cell}) => element("td", style, cell(row))),
      actions,
    );
    line.onclick = ({target}) => {
      if (target instanceof Element && target.closest(".actions")) return;
      if (!wanted) return keep();
      app.go({...wanted, ...(app.state.by === "line" && app.source.served ? {tab: "source"} : {})});
      // Where not all three fit the window, the later ones win.
      byId("function").scrollIntoView({block: "nearest"});
      this.reveal();
      line.scrollIntoView({block: "nearest"});
      if (matchMedia("(max-width: 1099px)").matches) byId("function").scrollIntoView({block: "nearest"});
    };
    return {line, wanted};
  }

  /** @param {TableAnswer} answer @param {FunctionName | null} exact */
  show(answer, exact) {
    const columns = this.columns(answer);
    const actions = element("th", "actions", element("span", "unseen", "Filters"));
    refill(/** @type {Element} */ (this.table.tHead), [
      element("tr", "", ...columns.map((column) => this.titleCell(column)), actions),
    ]);
    this.lines = answer.rows
      .map((row) => this.line(row, answer.by, columns))
      .filter(
        ({wanted}) =>
          !exact || !wanted || (wanted.name === exact.name && [wanted.module, ""].includes(exact.module)),
      );
    refill(
      this.table.tBodies[0],
      this.lines.map(({line}) => line),
    );
    byId("no-rows").hidden = this.lines.length > 0;
    byId("more").hidden = answer.rows_left_out === 0;
    byId("more").textContent = `Show more (${formatCount(answer.rows_left_out)} left)`;
    this.markChosen();
  }
}
