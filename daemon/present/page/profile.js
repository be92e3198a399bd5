// SPDX-License-Identifier: GPL-2.0-or-later
// The stacks, as html.cpp packed them, and sums over them. Node 0 is the root, and a parent comes
// before its children, so one pass in either direction visits a whole tree.

/** A change is taken for noise within this many standard errors. */
const NOISE_ERRORS = 3;

/** Returns a function that gives the next number each time. */
async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = 0;
  return () => {
    let number = 0;
    for (let scale = 1;; scale *= 128) {
      const byte = bytes[at++];
      number += (byte & 127) * scale;
      if (!(byte & 128)) return number;
    }
  };
}

/** One event in one step. */
function readCells(next) {
  const seconds = next() / 1e9;
  const count = next();
  const [nodes, samples, totals] = [new Uint32Array(count), new Float64Array(count), new Float64Array(count)];
  for (let leaf = 0, node = 0; leaf < count; leaf++) {
    nodes[leaf] = node += next();
    samples[leaf] = next();
    totals[leaf] = next();
  }
  return {seconds, nodes, samples, totals};
}

/** `per` is what Profile.comparison() returns. */
function compareRates(total, samples, baseTotal, baseSamples, per) {
  const [rate, baseRate] = [total / per.now, baseTotal / per.base];
  const error = Math.sqrt(rate ** 2 / (samples || 1) + baseRate ** 2 / (baseSamples || 1));
  return {rate, baseRate, clear: error > 0 && Math.abs(rate - baseRate) >= NOISE_ERRORS * error};
}

class Profile {
  constructor(data, next) {
    Object.assign(this, data);
    this.frames = data.frames.map(([name, module, kind]) => ({name, module, kind}));
    this.size = next() + 1;
    this.parents = new Uint32Array(this.size);
    this.frameOf = new Uint32Array(this.size);
    this.firstChild = new Uint32Array(this.size);
    this.nextSibling = new Uint32Array(this.size);
    this.frameOf[0] = this.frames.push({name: "all", module: "", kind: "owner"}) - 1;
    for (let node = 1; node < this.size; node++) {
      const parent = (this.parents[node] = node - next());
      this.frameOf[node] = next();
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    const readSteps = (side) =>
        side.steps.map(([from, to]) => ({from, to, cells: data.events.map(() => readCells(next))}));
    this.steps = readSteps(data.now);
    this.baseSteps = data.base && readSteps(data.base);
    this.sorted = new Map();
  }

  frame(node) {
    return this.frames[this.frameOf[node]];
  }

  isStall(node) {
    const {name, module, kind} = this.frame(node);
    return kind === "owner" && module === "wait" && this.stalls.includes(name);
  }

  /** Stalls first, and then by name, so that a frame keeps its neighbours in every range and event. */
  children(node) {
    if (!this.sorted.has(node)) {
      const children = [];
      for (let child = this.firstChild[node]; child !== 0; child = this.nextSibling[child])
        children.push(child);
      const byName = (a, b) => (this.frame(a).name < this.frame(b).name ? -1 : 1);
      this.sorted.set(node, children.sort((a, b) => this.isStall(b) - this.isStall(a) || byName(a, b)));
    }
    return this.sorted.get(node);
  }

  /** One event's own figures in some steps, added up in `count` places. */
  ownSums(steps, event, count, placeOf) {
    const sums = {seconds: 0, self: new Float64Array(count), hits: new Float64Array(count)};
    for (const step of steps) {
      const {seconds, nodes, samples, totals} = step.cells[event];
      sums.seconds += seconds;
      for (let leaf = 0; leaf < nodes.length; leaf++) {
        const place = placeOf(nodes[leaf]);
        sums.self[place] += totals[leaf];
        sums.hits[place] += samples[leaf];
      }
    }
    return sums;
  }

  /** By node: its own figures, and as `total` and `samples` those with all below it. */
  sums(steps, event) {
    const sums = this.ownSums(steps, event, this.size, (node) => node);
    const [total, samples] = [sums.self.slice(), sums.hits.slice()];
    for (let node = this.size - 1; node > 0; node--) {
      total[this.parents[node]] += total[node];
      samples[this.parents[node]] += samples[node];
    }
    return {...sums, total, samples};
  }

  /** What each side's totals are divided by. Whole recordings of commands compare run by run. */
  comparison({steps, base, sums, baseSums}) {
    const perRun =
        base === this.baseSteps && steps.length === this.steps.length && this.now.secondsPerRun > 0;
    if (!perRun) return {unit: "s", now: sums.seconds, base: baseSums.seconds};
    return {
      unit: "run",
      now: sums.seconds / this.now.secondsPerRun,
      base: baseSums.seconds / this.base.secondsPerRun
    };
  }

  /** By node: whether it or a node above it has one of the frames. */
  below(frames) {
    const marks = new Uint8Array(this.size);
    for (let node = 1; node < this.size; node++)
      marks[node] = marks[this.parents[node]] | frames[this.frameOf[node]];
    return marks;
  }

  /**
   * By node: whether no node above it is in the same group. Only these add to a total, so recursion counts
   * once.
   */
  outermost(groupOfFrame, groups) {
    const marks = new Uint8Array(this.size);
    const open = new Uint32Array(groups);
    for (let node = this.firstChild[0]; node !== 0;) {
      marks[node] = open[groupOfFrame[this.frameOf[node]]]++ === 0;
      let next = this.firstChild[node];
      for (; next === 0 && node !== 0; node = this.parents[node]) {
        open[groupOfFrame[this.frameOf[node]]]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return marks;
  }
}
