// SPDX-License-Identifier: GPL-2.0-or-later
// Rates by function or module, over the selected range.

const TABLE_ROWS = 50;

/** Which row each frame counts for. Frames that are no code all count for row 0, which is not shown. */
function groupFrames(profile, byModule) {
  const rows = [null];
  const places = new Map();
  const ofFrame = Uint32Array.from(profile.frames, ({name, module, kind}, frame) => {
    if (kind === "owner") return 0;
    const key = byModule ? module || name : frame;
    if (!places.has(key)) places.set(key, rows.push({name: byModule ? key : name, module, frames: []}) - 1);
    rows[places.get(key)].frames.push(frame);
    return places.get(key);
  });
  return {rows, ofFrame, outermost: profile.outermost(ofFrame, rows.length)};
}

class RateTable {
  /** `find` gets a row that was clicked. */
  constructor(table, more, profile, find) {
    Object.assign(this, {table, more, profile, find, groupings: [], sortBy: "Self", descending: true});
    more.onclick = () => {
      this.shown *= 4;
      this.draw();
    };
  }

  show(view) {
    const {profile} = this;
    this.view = view;
    this.shown = TABLE_ROWS;
    this.grouping = this.groupings[view.group] ??= groupFrames(profile, view.group === 1);
    const {rows, ofFrame, outermost} = this.grouping;
    const rowOf = (node) => ofFrame[profile.frameOf[node]];
    const ownSums = (steps, event) => profile.ownSums(steps, event, rows.length, rowOf);
    this.own = profile.events.map((_, event) => ownSums(view.steps, event));
    this.base = view.baseSums && ownSums(view.base, view.event);
    this.totals = new Float64Array(rows.length);
    for (let node = 1; node < profile.size; node++)
      if (outermost[node]) this.totals[rowOf(node)] += view.sums.total[node];
    this.draw();
  }

  /** Each has a title, a row's value to sort by, and its text. */
  columns() {
    const {profile, view, base} = this;
    const {rows} = this.grouping;
    const own = this.own[view.event];
    const figure = (title, value, spell) => ({title, value, text: (row) => spell(value(row))});
    const name = (title, field) =>
        ({...figure(title, (row) => rows[row][field], String), style: () => field, byName: true});
    const share = (amount) => formatShare(amount, view.sums.total[0]);
    const rate = (title, sums, event) => figure(
        title, (row) => sums.self[row] / (sums.seconds || 1),
        (value) => (sums.seconds > 0 ? formatAmount(value, event) : "-"));
    const columns =
        view.group === 1 ? [name("Module", "name")] : [name("Function", "name"), name("Module", "module")];
    columns.push(
        figure("Hits", (row) => own.hits[row], formatCount),
        figure("Self", (row) => own.self[row], share),
        figure("Total", (row) => this.totals[row], share),
    );
    if (base) {
      const {per} = view;
      const change = (row) => compareRates(own.self[row], own.hits[row], base.self[row], base.hits[row], per);
      const rise = (row) => own.self[row] / per.now - base.self[row] / per.base;
      const style = (row) => (!change(row).clear ? "noise" : rise(row) > 0 ? "more" : "less");
      columns.push({title: "Change", value: rise, text: (row) => formatChange(change(row)), style});
      const event = profile.events[view.event];
      columns.push(rate(`Base/${per.unit}`, {...base, seconds: per.base}, event));
      if (per.unit === "run") columns.push(rate("Now/run", {...own, seconds: per.now}, event));
    }
    return columns.concat(
        profile.events.map((event, index) => rate(`${event.name}/s`, this.own[index], event)));
  }

  sortedRows(column) {
    const {matchedFrames} = this.view;
    const listed = [];
    const values = this.grouping.rows.map((group, row) => {
      const sampled =
          this.totals[row] > 0 || this.base?.self[row] > 0 || this.own.some(({self}) => self[row] > 0);
      if (!group || !sampled || (matchedFrames && !group.frames.some((frame) => matchedFrames[frame])))
        return null;
      listed.push(row);
      return column.value(row);
    });
    const sign = this.descending ? -1 : 1;
    return listed.sort((a, b) => {
      if (values[a] === values[b]) return this.totals[b] - this.totals[a];
      return values[a] < values[b] ? -sign : sign;
    });
  }

  titleCell(column, sorted) {
    const cell = element("th", "", column.byName ? column.style() : "");
    if (sorted) cell.ariaSort = this.descending ? "descending" : "ascending";
    cell.appendChild(element("button", column.title)).onclick = () => {
      this.descending = sorted ? !this.descending : !column.byName;
      this.sortBy = column.title;
      this.draw();
      this.table.querySelector("[aria-sort] button").focus();
    };
    return cell;
  }

  /** Its figures are of the whole range, and in no share. */
  addIdleThreads(body, columns) {
    const event = this.profile.events[this.view.event];
    if (!event.idleThreads || this.view.steps.length < this.profile.steps.length) return;
    const {name, samples, rate} = event.idleThreads;
    const texts = {
      [columns[0].title]: name,
      Hits: formatCount(samples),
      [`${event.name}/s`]: formatAmount(rate, event)
    };
    const cell = ({title, byName, style}) => element("td", texts[title] ?? "", byName ? style() : "");
    body.appendChild(element("tr")).append(...columns.map(cell));
  }

  draw() {
    const columns = this.columns();
    const titled = (title) => columns.find((column) => column.title === title);
    const sorted = titled(this.sortBy) ?? titled("Self");
    const head = element("tr");
    head.append(...columns.map((column) => this.titleCell(column, column === sorted)));
    this.table.tHead.replaceChildren(head);
    const rows = this.sortedRows(sorted);
    const body = this.table.tBodies[0];
    body.replaceChildren();
    for (const row of rows.slice(0, this.shown)) {
      const line = body.appendChild(element("tr"));
      line.append(...columns.map((column) => element("td", column.text(row), column.style?.(row))));
      line.firstChild.title = this.grouping.rows[row].name;
      line.onclick = () => this.find(this.grouping.rows[row]);
    }
    if (!this.view.matchedFrames) this.addIdleThreads(body, columns);
    this.more.hidden = rows.length <= this.shown;
    this.more.textContent = `Show more (${formatCount(rows.length - this.shown)} left)`;
  }
}
