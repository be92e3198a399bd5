// SPDX-License-Identifier: GPL-2.0-or-later
// Following the newest windows as they are stored.
import {byId} from "../dom.js";

const LIVE_PAUSE = 2000;

/** @param {import("../app.js").App} app */
export function followLive(app) {
  async function look() {
    const wanted = app.state.last > 0 || app.about.runs.length === 0;
    // A slow answer is never cancelled for a newer one, or none would come.
    if (wanted && !document.hidden && !app.requests.any("loading", "following")) {
      const about = await app.source.about().catch(() => null);
      byId("offline").hidden = about !== null;
      if (about && (about.to !== app.about.to || about.from !== app.about.from)) app.learn(about);
    }
    setTimeout(look, LIVE_PAUSE);
  }
  setTimeout(look, LIVE_PAUSE);
}
