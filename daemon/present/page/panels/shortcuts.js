// SPDX-License-Identifier: GPL-2.0-or-later
// The keys that work anywhere in the page. The timeline, the graphs and the table have their own.
import {byId} from "../dom.js";
import {shiftRange, widenRange} from "./toolbar.js";

/** @param {import("../app.js").App} app @param {() => void} compare */
export function addShortcuts(app, compare) {
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  byId("show-help").onclick = () => help.showModal();
  for (const dialog of document.querySelectorAll("dialog"))
    dialog.querySelector(".dismiss")?.addEventListener("click", () => dialog.close());

  function stepBack() {
    const {search, zoom, waitZoom} = app.state;
    if (app.requests.any("loading", "refining")) app.requests.stop();
    else app.go(search ? {search: ""} : zoom || waitZoom ? {zoom: "", waitZoom: ""} : {name: "", module: ""});
  }
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => byId("search").focus(),
    "?": () => help.showModal(),
    "-": () => widenRange(app),
    "[": () => shiftRange(app, -1),
    "]": () => shiftRange(app, 1),
    c: compare,
    b: () => app.go({bottomUp: !app.state.bottomUp, zoom: "", waitZoom: ""}),
    Escape: stepBack,
  };
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const modified = event.metaKey || event.ctrlKey !== event.altKey;
    if (modified || document.querySelector("dialog[open]") || !actions[event.key]) return;
    if (typing && event.key !== "Escape") return;
    event.preventDefault();
    if (event.target === byId("search") && app.state.search) app.go({search: ""});
    else actions[event.key]();
  });
}
