// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph, with callers on top. Only frames that are wide enough to see are laid out, and only
// the rows in sight are drawn, so its cost depends on the window and not on the profile.

const FRAME_HEIGHT = 17;
const NARROWEST_FRAME = 0.4;

/** Gives up parameters and template arguments, then outer scopes, and at last the end. */
function fitName(pen, name, room) {
  const fits = (text) => text.length * 3 < room && pen.measureText(text).width <= room;
  if (fits(name)) return name;
  let short = name.slice(0, 2000).replaceAll("(anonymous namespace)::", "");
  for (let before = ""; before !== short;) {
    before = short;
    short = short.replace(/(?<=\w)(<[^<>]*>|\([^()]*\)( const)?)/g, "");
  }
  while (!fits(short) && short.includes("::")) short = short.slice(short.indexOf("::") + 2);
  if (fits(short)) return short;
  const address = short.match(/\+0x[0-9a-f]+$/)?.[0];  // It is all that tells unnamed functions apart.
  if (address) return fits(address) ? address : "";
  let length = Math.min(short.length, Math.floor(room / 5));
  while (length > 1 && !fits(`${short.slice(0, length)}\u2026`)) length--;
  return length > 1 ? `${short.slice(0, length)}\u2026` : "";
}

class Flame {
  /** `zoom` gets the node that was clicked. */
  constructor(port, canvas, profile, zoom) {
    Object.assign(this, {port, canvas, profile, rows: []});
    port.onscroll = () => this.draw();
    canvas.onpointermove = (pointer) => showTip(pointer, this.describe(this.boxAt(pointer)));
    canvas.onpointerleave = (pointer) => showTip(pointer, []);
    canvas.onclick = (pointer) => {
      const box = this.boxAt(pointer);
      showTip(pointer, []);
      if (box) zoom(box.node);
    };
  }

  boxAt({offsetX, offsetY}) {
    const row = this.rows[Math.floor((offsetY + this.port.scrollTop) / FRAME_HEIGHT)];
    return row?.find(({x, width}) => offsetX >= x && offsetX < x + width);
  }

  change(node) {
    const {sums, baseSums, per} = this.view;
    return compareRates(
        sums.total[node], sums.samples[node], baseSums.total[node], baseSums.samples[node], per);
  }

  describe(box) {
    if (!box) return [];
    const {node} = box;
    const {sums, baseSums} = this.view;
    const event = this.profile.events[this.view.event];
    const figures = (amounts, samples) => `${formatShare(amounts[node], sums.total[0])}, ${
        formatRate(amounts[node] / sums.seconds, event)}, ${formatSamples(samples[node])}`;
    const {name, module} = this.profile.frame(node);
    const lines = [name.slice(0, 1000), module, `Total ${figures(sums.total, sums.samples)}`];
    if (sums.self[node] > 0) lines.push(`Self ${figures(sums.self, sums.hits)}`);
    if (baseSums) {
      const change = this.change(node);
      lines.push(`Base ${formatAmount(change.baseRate, event)}/${this.view.per.unit}: ${
          formatChange(change)}${change.clear ? "" : ", within noise"}`);
    }
    return lines.filter((line) => line !== "");
  }

  show(view) {
    const scroll = this.view && this.view.zoom !== view.zoom;
    this.view = view;
    this.layOut();
    this.canvas.parentElement.style.height = `${Math.max(this.rows.length, 3) * FRAME_HEIGHT}px`;
    if (this.width !== this.canvas.clientWidth) this.layOut();  // A scroll bar came or went.
    if (scroll && this.zoomDepth * FRAME_HEIGHT < this.port.scrollTop)
      this.port.scrollTop = this.zoomDepth * FRAME_HEIGHT;
    this.draw();
  }

  layOut() {
    const {profile} = this;
    const {zoom, sums} = this.view;
    this.width = this.canvas.clientWidth;
    this.rows = [];
    if (sums.total[zoom] === 0) return;
    for (let node = zoom;; node = profile.parents[node]) {
      this.rows.unshift([{node, x: 0, width: this.width}]);
      if (node === 0) break;
    }
    this.zoomDepth = this.rows.length - 1;
    const scale = this.width / sums.total[zoom];
    for (let row = this.rows.at(-1);; this.rows.push(row)) {
      const above = row;
      row = [];
      for (let {node, x} of above) {
        for (const child of profile.children(node)) {
          const width = sums.total[child] * scale;
          if (width >= NARROWEST_FRAME) row.push({node: child, x, width});
          x += width;
        }
      }
      if (row.length === 0) return;
    }
  }

  colourOf(node, matchColour) {
    const {matchedFrames, byChange} = this.view;
    if (matchedFrames?.[this.profile.frameOf[node]]) return matchColour;
    return byChange ? changeColour(this.change(node)) : kindColour(this.profile.frame(node));
  }

  draw() {
    const {clientHeight, scrollTop} = this.port;
    const {pen} = blankCanvas(this.canvas, Math.min(clientHeight, this.canvas.parentElement.clientHeight));
    const [ink, matchColour] = [pageColour("ink"), pageColour("match")];
    pen.fillStyle = ink;
    if (this.rows.length === 0) pen.fillText("No samples in this range", 4, FRAME_HEIGHT);
    const end = Math.min(this.rows.length, (scrollTop + clientHeight) / FRAME_HEIGHT);
    for (let depth = Math.floor(scrollTop / FRAME_HEIGHT); depth < end; depth++) {
      const y = Math.round(depth * FRAME_HEIGHT - scrollTop);
      pen.globalAlpha = depth < this.zoomDepth ? 0.55 : 1;
      for (const {node, x, width} of this.rows[depth]) {
        pen.fillStyle = this.colourOf(node, matchColour);
        pen.fillRect(x, y, width > 3 ? width - 1 : width, FRAME_HEIGHT - 1);
        if (width < 26) continue;
        pen.fillStyle = ink;
        pen.fillText(fitName(pen, this.profile.frame(node).name, width - 7), x + 3, y + FRAME_HEIGHT / 2);
      }
    }
  }
}
