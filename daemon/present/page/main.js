// SPDX-License-Identifier: GPL-2.0-or-later
// The page's state, and its controls.

/** By frame: whether it matches "text", "/regex/" or, for just that name, "=name". */
function matchFrames(frames, search) {
  const text = search.toLowerCase();
  let matches = (name) => name.toLowerCase().includes(text);
  if (search.startsWith("=")) matches = (name) => name === search.slice(1) || name === search;
  if (/^\/.+\/$/.test(search)) matches = RegExp.prototype.test.bind(new RegExp(search.slice(1, -1)));
  const found = Uint8Array.from(
      frames, ({name, module, kind}) => matches(name) || (kind !== "owner" && matches(module)));
  found[frames.length - 1] = 0;  // The root.
  return found;
}

class Page {
  constructor(profile) {
    this.profile = profile;
    const sampled = profile.events.findIndex(
        (_, event) => profile.steps.some((step) => step.cells[event].nodes.length > 0));
    this.state = {
      event: Math.max(sampled, 0),
      steps: profile.steps,
      base: profile.baseSteps,
      colour: 1,
      zoom: 0,
      search: "",
      group: 0
    };
    this.view = {};
    this.timeline = new Timeline(byId("timeline"), profile, (steps) => this.update({steps}));
    this.flame = new Flame(byId("flame-port"), byId("flame"), profile, (zoom) => this.update({zoom}));
    this.table = new RateTable(byId("table"), byId("more"), profile, ({name}) => {
      this.update({search: `=${name}`, narrow: false});
      byId("flame-port").scrollIntoView({block: "nearest"});
    });
    this.addSwitch("events", "event", profile.events.map((event) => event.name));
    this.addSwitch("colours", "colour", ["By kind", "By change"]);
    this.addSwitch("groups", "group", ["Functions", "Modules"]);
    this.addControls();
    this.update({...this.state});
  }

  addSwitch(id, field, titles) {
    byId(id).dataset.field = field;
    titles.forEach((title, index) => {
      byId(id).appendChild(element("button", title)).onclick = () => this.update({[field]: index});
    });
  }

  addControls() {
    byId("search").oninput = () => this.update({search: byId("search").value, narrow: true});
    byId("unzoom").onclick = () => this.update({zoom: 0});
    byId("whole-range").onclick = () => this.update({steps: this.profile.steps});
    byId("set-base").onclick = () => this.update({base: this.state.steps, colour: 1});
    onresize = darkScheme.onchange = () => this.update({});
    onkeydown = (key) => {
      if (key.key === "Escape") this.update(this.state.search ? {search: ""} : {zoom: 0});
      if (key.key !== "/" || key.target === byId("search")) return;
      key.preventDefault();
      byId("search").focus();
    };
  }

  /** Changes the state, and works out again only what depends on the change. */
  update(change) {
    const {profile} = this;
    const changed = (...fields) => fields.some((field) => field in change);
    const view = {...this.view, ...Object.assign(this.state, change)};
    if (changed("event", "steps")) view.sums = profile.sums(view.steps, view.event);
    if (changed("event", "steps", "base")) {
      const sums = view.base && profile.sums(view.base, view.event);
      view.baseSums = sums?.seconds > 0 && view.sums.seconds > 0 ? sums : null;
      view.per = view.baseSums && profile.comparison(view);
    }
    if (changed("search")) this.search(view);
    while (view.zoom !== 0 && view.sums.total[view.zoom] === 0) view.zoom = profile.parents[view.zoom];
    view.byChange = view.baseSums !== null && view.colour === 1;
    this.view = view;
    this.showControls(view);
    this.timeline.show(view);
    this.flame.show(view);
    // A name that was typed narrows the table. One that was clicked in it must not take its rows away.
    if (changed("event", "steps", "base", "search", "group")) {
      this.table.show({...view, matchedFrames: view.narrow ? view.matchedFrames : null});
    }
  }

  search(view) {
    view.matchedFrames = view.matchedNodes = null;
    if (view.search === "") return;
    try {
      view.matchedFrames = matchFrames(this.profile.frames, view.search);
      view.matchedNodes = this.profile.below(view.matchedFrames);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }

  describeSteps(steps, sums) {
    const event = this.profile.events[this.view.event];
    const rate = sums?.seconds > 0 ?
        `${formatRate(sums.total[0] / sums.seconds, event)}, ${formatSamples(sums.samples[0])}` :
        "not counted";
    return `${formatSpan(this.profile, steps[0].from, steps.at(-1).to)} \u00b7 ${event.name}: ${rate}`;
  }

  describeMatches({search, matchedNodes, steps, event, sums}) {
    if (!matchedNodes) return search === "" ? "" : "That is no regular expression";
    const matched = this.profile.ownSums(steps, event, 2, (node) => matchedNodes[node]).self[1];
    if (matched === 0) return "No match";
    return `${formatShare(matched, sums.total[0])} match, ${
        formatRate(matched / sums.seconds, this.profile.events[event])}`;
  }

  describeIdleThreads(event) {
    if (!event.idleThreads) return "";
    const {name, samples, rate, meaning} = event.idleThreads;
    return `${name} has ${formatSamples(samples)} in the whole range, ${formatRate(rate, event)}. ${meaning}`;
  }

  showControls(view) {
    for (const group of document.querySelectorAll(".switch")) {
      [...group.children].forEach(
          (button, index) => (button.ariaPressed = view[group.dataset.field] === index));
    }
    if (byId("search").value !== view.search) byId("search").value = view.search;
    byId("range").textContent = this.describeSteps(view.steps, view.sums);
    byId("matches").textContent = this.describeMatches(view);
    byId("idle-threads").textContent = this.describeIdleThreads(this.profile.events[view.event]);
    byId("idle-threads").hidden = byId("idle-threads").textContent === "";
    byId("whole-range").hidden = byId("set-base").hidden = view.steps.length === this.profile.steps.length;
    byId("unzoom").hidden = view.zoom === 0;
    byId("colours").hidden = byId("base").hidden = !view.base;
    if (view.base) {
      const how = view.per?.unit === "run" ? " \u00b7 compared by the total of a run" : "";
      byId("base").textContent = `Base: ${this.describeSteps(view.base, view.baseSums)}${how}`;
    }
    byId("legend").replaceChildren();
    for (const [colour, meaning] of legendOf(this.profile, view.byChange)) {
      byId("legend").appendChild(element("i")).style.background = colour;
      byId("legend").append(meaning);
    }
  }
}

function warn(line) {
  byId("warnings").append(element("li", `Warning: ${line}`));
}

async function start() {
  const data = JSON.parse(byId("data").textContent);
  byId("title").textContent = byId("title").title = data.title;
  document.title = `${data.title} - pmcsample`;
  const facts = [data.now.facts, ...data.events.map((event) => event.facts)];
  byId("facts").textContent = facts.concat(data.base ? [`The base\n${data.base.facts}`] : []).join("\n");
  data.warnings.forEach(warn);
  if (data.now.steps.length > 0 && data.events.length > 0) {
    new Page(new Profile(data, await unpack(data.packed)));
  } else {
    for (const section of document.querySelectorAll("section")) section.hidden = true;
  }
}

start()
    .catch((error) => warn(`this browser cannot show the profile (${error}); use one from 2023 or later`))
    .finally(() => (document.body.dataset.ready = performance.now()));
