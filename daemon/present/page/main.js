// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the page's source, and starts its panels.
import {App} from "./app.js";
import {byId} from "./dom.js";
import {CompareDialog} from "./panels/compare.js";
import {FlamePanel} from "./panels/flame.js";
import {FunctionPanel} from "./panels/function.js";
import {followLive} from "./panels/live.js";
import {Notices} from "./panels/notices.js";
import {addShortcuts} from "./panels/shortcuts.js";
import {signIn} from "./panels/sign_in.js";
import {TablePanel} from "./panels/table.js";
import {TimelinePanel} from "./panels/timeline.js";
import {Toolbar} from "./panels/toolbar.js";
import {FileSource} from "./sources/file.js";
import {ServerSource} from "./sources/server.js";
import {Stacks, unpack} from "./sources/stacks.js";

/** @returns {Promise<Source>} */
async function openSource() {
  try {
    /** @type {Exported | null} */
    const data = JSON.parse(byId("data").textContent ?? "");
    return data ? new FileSource(data, new Stacks(data, await unpack(data.packed))) : new ServerSource();
  } catch (error) {
    throw new Error(`this file is damaged, or the browser is from before 2023 (${error}); export it again`);
  }
}

async function start() {
  const source = await openSource();
  const app = new App(source, await signIn(source));
  byId("unready").hidden = true;
  byId("page").hidden = false;
  const flame = new FlamePanel(app);
  const compare = new CompareDialog(app);
  const panels = [
    new TimelinePanel(app),
    flame,
    new TablePanel(app, () => flame.reveal()),
    new FunctionPanel(app),
  ];
  // An empty history has only its warning to show, until a window comes.
  const withSamples = {
    update() {
      byId("panels").hidden = app.about.runs.length === 0;
      if (app.about.runs.length > 0) panels.forEach((panel) => panel.update());
    },
  };
  app.panels.push(new Toolbar(app, () => compare.open()), withSamples, new Notices(app));
  addShortcuts(app, () => compare.open());
  if (source.served) followLive(app);
  app.show(app.state);
}

start().catch((error) => {
  Object.assign(byId("unready"), {hidden: false, className: "failed"});
  byId("unready").textContent = `The profile cannot be shown: ${error.message}.`;
  document.body.dataset.stage = "idle";
});
