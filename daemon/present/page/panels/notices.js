// SPDX-License-Identifier: GPL-2.0-or-later
// What the reader must know of the figures: warnings, whether they are a preview, and how the sides compare.
import {spanOf} from "../clock.js";
import {button, byId, element, refill} from "../dom.js";
import {previewOf} from "../requests.js";
import {changeClass, formatChange, formatCount, formatRate, printable, verdictWords} from "../words.js";

export class Notices {
  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    this.warnings = "";
    app.requests.listeners.push(() => this.update());
  }

  update() {
    const {requests, about} = this.app;
    const answers = requests.feeds.flatMap(({answer, box}) =>
      answer && !box.closest("#function, #changes-box") ? [answer] : [],
    );
    const comparison = this.app.base && answers.reverse().find((answer) => answer.comparison)?.comparison;
    const remarks = comparison ? comparison.warnings : answers.flatMap((answer) => answer.warnings ?? []);
    const failures = requests.feeds.flatMap(({setback}) => setback || []);
    const warnings = [...new Set([...(answers.length > 0 ? remarks : about.warnings), ...failures])];
    if (this.warnings !== warnings.join("\n"))
      byId("warnings").replaceChildren(...warnings.map((line) => element("li", "", printable(line))));
    this.warnings = warnings.join("\n");
    this.showComparison(comparison);
    this.showProgress();
    document.body.dataset.stage =
      ["loading", "following", "refining"].find((stage) =>
        requests.feeds.some((feed) => feed.stage === stage),
      ) ?? "idle";
  }

  /** @param {ComparisonHead | null | undefined} comparison */
  showComparison(comparison) {
    const box = byId("comparison");
    box.hidden = !comparison;
    if (!comparison) return;
    const {whole, per, base, notes} = comparison;
    const rate = (/** @type {number} */ value) => formatRate(value, this.app.unitOf(), per);
    box.title = `The base has samples from ${this.app.clock.span(spanOf(base))}`;
    box.replaceChildren(
      element("strong", "", `${rate(whole.base)} \u2192 ${rate(whole.value)}`),
      element("span", changeClass(whole), formatChange(whole)),
      element("span", "muted", verdictWords(whole) + (per === "run" ? ", by the total of a run" : "")),
      ...notes
        .filter((note) => !note.includes("preview"))
        .map((note) => element("span", "muted", printable(note))),
    );
  }

  showProgress() {
    const {requests} = this.app;
    const busy = requests.any("loading", "following", "refining");
    const previews = requests.feeds.flatMap(({answer}) => previewOf(answer) ?? []);
    const least = previews.sort((a, b) => a.windows_read - b.windows_read)[0];
    const words =
      least &&
      `Preview from ${formatCount(least.windows_read)} of ${formatCount(least.stored_windows)} windows`;
    const box = byId("progress");
    box.className = busy ? "busy" : "";
    box.classList.toggle("preview", Boolean(least));
    box.hidden = !this.app.source.served || (!busy && !least);
    box.title = least
      ? "Rates and shares estimate the range's. Samples, margins and verdicts are of the windows that were read."
      : "";
    const action = busy
      ? button("Stop", () => requests.stop(), "link")
      : button("Read all", () => this.readAll(), "link");
    refill(box, [element("span", "", words || "Reading"), action]);
  }

  readAll() {
    for (const feed of this.app.requests.feeds) feed.exact = !previewOf(feed.answer);
    this.app.go({exact: true}, true);
  }
}
