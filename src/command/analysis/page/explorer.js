// One memory of one process in the selected range: its chart, flame graph and sites.

// `key` is in what History.measure returns, and `unit` is what the view is drawn by. Its table is
// sorted by that too, except that `leadsWithGains` puts the sites that gained first.
const VIEWS = [
  {key: "peak", unit: "bytes", title: "Live at the peak"},
  {key: "kept", unit: "bytes", title: "Left behind", leadsWithGains: true},
  {key: "allocated", unit: "blocks", title: "Allocated"},
];
const FIRST_ROWS = 12;

const risesOf = (process) => process.leading.flatMap(({rows}) => rows.filter((row) => row.rise));

// Under an inner pool, the driver's memory is mostly one site.
function firstMemory(process) {
  const {memories} = process;
  const inner = memories.filter((memory) => memory.isInner);
  const largest = highest(inner.length > 0 ? inner : memories, (memory) => memory.peak);
  return memories.find((memory) => memory.name === risesOf(process)[0]?.rise.memory) ?? largest;
}

class Explorer {
  // `onMemory` follows a change of memory. Call `update` once `element` is in the page.
  constructor(process, words, onMemory, search) {
    this.history = new History(process);
    Object.assign(this, {process, words, onMemory, memory: firstMemory(process), view: VIEWS[0], rowLimit: FIRST_ROWS,
                         colours: new Map(), lineChoices: new Map(), openSites: new Set(), flame: new Flame()});
    this.range = new TimeRange(this.history, () => this.update());
    this.plot = new Plot("main", "Live bytes over time, by site");
    this.overview = new Plot("overview", "The whole run", true);
    this.window = make("div", {className: "window"});
    this.search = search;
    for (const name of ["chooser", "legend", "resolution", "remarks", "sites"]) this[name] = make("div", {className: name});
    this.tabs = VIEWS.map((view) => make("button", {onclick: () => ((this.view = view), this.showView())}));
    this.element = make("div", {className: "explorer"},
      card("", make("div", {className: "top"}, this.chooser, this.range.element),
        this.plot.element, this.overview.element, this.legend, this.resolution),
      card("", make("div", {className: "views"}, this.tabs), this.remarks,
        make("div", {className: "deep"}, this.flame.graph), this.flame.key, this.flame.source, this.sites));
    this.showChooser();
    this.listenTo(this.plot, (time) => {
      const mark = this.history.marks.findLast((each) => each.time <= time);
      return tipRows(time, [...this.lines, ...[...this.areas].reverse()], mark && `after ${mark.mark}`);
    });
    this.listenTo(this.overview);
  }

  // What stays when another process is chosen.
  get selection() {
    return {view: this.view, range: this.range.texts};
  }

  adopt({view, range}) {
    this.view = view;
    this.range.adopt(range);
  }

  listenTo(plot, describe) {
    const snap = (from, to) => this.range.snap(from, to, 5 * plot.timePerPixel());
    plot.listen({describe, snap: (from, to) => snap(from, to).map(({time}) => time),
                 drag: (from, to) => this.range.set(...snap(from, to)),
                 click: (time) => this.range.selectAround(time), reset: () => this.range.reset()});
  }

  showChooser() {
    const nameOf = (memory) => [memory.name, make("small", {}, ` ${bytes(memory.peak)}`)];
    fill(this.chooser, choices("memory", this.process.memories, nameOf, this.memory, (memory) => {
      this.memory = memory;
      this.update();
      this.onMemory();
    }));
  }

  // For a row of the table of growth.
  showRise({rise, location}) {
    this.memory = this.process.memories.find((memory) => memory.name === rise.memory);
    this.view = VIEWS[1];
    for (const {site} of this.history.series) if (site.location === location) this.openSites.add(site);
    this.showChooser();
    this.range.selectWithin(rise.since, rise.until);
    this.onMemory();
    this.element.scrollIntoView();
  }

  update() {
    const {history, words, range: {from, to}} = this;
    const memory = this.process.memories.indexOf(this.memory);
    this.all = history.choose(memory, []);
    this.chosen = words.length > 0 ? history.choose(memory, words) : this.all;
    this.measures = history.measure(memory, from, to);
    const growing = risesOf(this.process).filter(({rise}) => rise.memory === this.memory.name).slice(0, 3);
    this.colours = recolour(topSites(history, this.chosen, from, to, growing.map((row) => row.location)), this.colours);
    this.areas = stackedAreas(history, this.chosen, from, to, this.colours);
    this.showChart();
    this.showOverview();
    this.showView();
  }

  // The layers of memory are lines of their own, never stacked. One that would flatten the sites
  // starts out hidden. The line of live bytes is for a search, or for finer detail than the areas have.
  makeLines() {
    const {memory, process, history, range: {from, to}} = this;
    const charges = process.charges.find(({device}) => device === memory.device && device >= 0);
    const areasTop = most(this.areas.at(-1)?.data ?? [], (point) => point.y);
    const line = (label, steps, column, style) => {
      const data = pointsOf(steps, column, from.time, to.time);
      const top = most(data, (point) => point.y);
      return {label, data, top, isShown: this.lineChoices.get(label) ?? (areasTop === 0 || top <= 20 * areasTop), ...style};
    };
    const needsLive = this.words.length > 0 || memory.steps.length > 4 * history.starts.length ||
      to.time >= process.condensedFrom;
    return [
      charges && line("NVML", charges.steps, 2, {borderColor: colour("--nvml"), borderWidth: 1.75}),
      memory.reserves && line("reserved", memory.steps, 2, {borderColor: colour("--soft"), borderDash: [4, 3]}),
      needsLive && line("all live", memory.steps, 1, {borderColor: colour("--ink"), borderWidth: 0.75}),
    ].filter(Boolean);
  }

  showChart() {
    const {history, range: {from, to}} = this;
    this.lines = this.makeLines();
    const marks = history.marks.filter((mark) => !isBefore(mark, from) && !isBefore(to, mark));
    const peak = this.words.length === 0 && this.measures.moment.bytes > 0 && this.measures.moment;
    this.plot.draw([...this.lines.filter((line) => line.isShown), ...this.areas], from.time, to.time, {marks, peak});

    const areaButton = ({site, label, backgroundColor}) => make(site ? "button" : "span",
      site && {title: `Search for ${site.location}`, onclick: () => this.search(shortLocation(site.location))},
      swatch(backgroundColor), label);
    const lineButton = ({label, top, isShown, borderColor, borderDash}, i) => make("button", {
      ariaPressed: isShown, title: "Show or hide this line", onclick: () => {
        this.lineChoices.set(label, !isShown);
        this.showChart();
        this.legend.children[this.areas.length + i].focus();
      }}, make("i", {className: "stroke", style: `border-top: 2px ${borderDash ? "dashed" : "solid"} ${borderColor}`}),
      isShown ? label : `${label} (hidden, up to ${bytes(top)})`);
    fill(this.legend, this.areas.map(areaButton), this.lines.map(lineButton));
    const kept = history.lacksMarks ? `one of the ${count(history.marks.length)} marks that the page keeps` : "a mark";
    fill(this.resolution, soft(
      `Drag to select a range${history.marks.length > 0 ? ", or click between two marks" : ""}. `,
      `Its ends snap to a multiple of ${history.width < 1e6 ? `${history.width / 1e3} \u00b5s` : exactTime(history.width)}${history.marks.length > 0 ? ` or to ${kept}` : ""}. `,
      "The chart shows each slice of time at its highest."));
  }

  showOverview() {
    const {from, to, isWhole} = this.range;
    const end = this.history.end.time;
    this.overview.draw([{data: pointsOf(this.memory.steps, 1, 0, end), fill: "origin", borderWidth: 0,
                         backgroundColor: colour("--rest")}], 0, end);
    this.overview.cover(this.window, from.time, to.time);
    this.window.hidden = isWhole;
  }

  totalOf(key, unit, which) {
    return this.measures[key][unit].reduce((total, amount, i) => (which[i] ? total + amount : total), 0);
  }

  // Those have lost their callers, so a box of the flame graph or a search may miss them.
  hasSmallStacks(key) {
    return this.history.series.some(({isSmall}, i) => isSmall && this.all[i] && this.measures[key].blocks[i] > 0);
  }

  showTabs() {
    const {moment} = this.measures;
    const {to} = this.range;
    const endName = to !== this.history.end ? this.range.nameOf(to) : this.process.warning ? "the trace's end" : "exit";
    VIEWS.forEach((view, i) => {
      const [size, blocks] = ["bytes", "blocks"].map((unit) => this.totalOf(view.key, unit, this.chosen));
      const whole = this.totalOf(view.key, view.unit, this.all);
      const least = this.words.length > 0 && this.hasSmallStacks(view.key) ? "\u2265 " : "";
      const figure = least + (view.unit === "bytes" ? bytes(size) : plural(blocks, "block"));
      const note = {peak: `${plural(blocks, "block")}, at ${duration(moment.time)}`,
                    kept: `${plural(blocks, "block")} from this range, still live at ${endName}`,
                    allocated: `${bytes(size)} in all`}[view.key];
      fill(this.tabs[i], make("span", {}, view.title), make("b", {}, figure, this.words.length > 0 &&
        make("small", {}, ` of ${view.unit === "bytes" ? bytes(whole) : count(whole)}`)), make("span", {}, note));
      this.tabs[i].ariaPressed = view === this.view;
    });
  }

  showRemarks() {
    const {process, history, view, range, measures: {moment}} = this;
    const isCondensed = range.to.time >= process.condensedFrom;
    const isEmpty = this.totalOf(view.key, "blocks", this.chosen) === 0;
    fill(this.remarks, [
      this.words.length > 0 && (isEmpty ? "No stack here matches the search." : "Only the stacks that match the search are counted."),
      isCondensed && `From ${duration(process.condensedFrom)} on, the trace is condensed: a block's time is that of its batch.`,
      moment.highest > moment.bytes && `Between two batches, live bytes reached ${bytes(moment.highest)}; the trace doesn't say what held them.`,
      view.leadsWithGains && range.from !== history.start &&
        "This includes blocks that only replaced older ones, such as gradients. A leak has a net change, so the table is sorted by that.",
      view.key === "kept" && range.to === history.end && !process.warning &&
        "This range includes the job's exit, where Python and many programs free even what they leaked. To find a leak, end it earlier.",
      this.hasSmallStacks(view.key) && "The trace has too many stacks to keep apart, so the small ones have no callers here. A figure with \u2265 may lack some of them, and one with \u2248 may be off by some.",
    ].map((text) => text && soft(text)));
  }

  // What a row is sorted by, and the length of its bar.
  weightOf(row) {
    const {key, unit, leadsWithGains} = this.view;
    return leadsWithGains ? Math.max(row.net, 0) : row[key][unit];
  }

  // Each has the totals of all the views, its net change in bytes, and its heaviest series in the present one.
  siteRows() {
    const {history, measures, view: {key, unit}} = this;
    const rows = new Map();
    history.series.forEach((series, i) => {
      if (!this.chosen[i]) return;
      if (!rows.has(series.site))
        rows.set(series.site, {site: series.site, heaviest: i, isPartial: series.isPartial, net: 0,
                               ...Object.fromEntries(VIEWS.map((view) => [view.key, {bytes: 0, blocks: 0}]))});
      const row = rows.get(series.site);
      for (const view of VIEWS) {
        row[view.key].bytes += measures[view.key].bytes[i];
        row[view.key].blocks += measures[view.key].blocks[i];
      }
      row.net += measures.net.bytes[i];
      if (measures[key][unit][i] > measures[key][unit][row.heaviest]) row.heaviest = i;
    });
    return [...rows.values()].filter((row) => row.net !== 0 || VIEWS.some((view) => row[view.key].blocks > 0))
      .sort((a, b) => this.weightOf(b) - this.weightOf(a) || b[key][unit] - a[key][unit] ||
                      b.peak.bytes - a.peak.bytes || b.allocated.blocks - a.allocated.blocks);
  }

  showSites() {
    const {history, view: {key, unit}} = this;
    const rows = this.siteRows();
    const mayLack = (row) => row.isPartial || (this.words.length > 0 && !matches(row.site, this.words) &&
      history.series.some((series, i) => series.isSmall && this.all[i] && series.site === row.site));
    const style = (view, extra = "") => ({className: `${view === this.view ? "sorted" : ""} ${extra}`});
    const netStyle = {className: this.view.leadsWithGains ? "net sorted" : "net"};
    const body = rows.slice(0, this.rowLimit).map((row) => {
      const stack = history.pathOf(history.series[row.heaviest]).map((label) =>
        ({...label, own: label.role === "site" || label.role === "program"}));
      const place = {...row.site, stack, share: this.weightOf(row) / (this.weightOf(rows[0]) || 1),
                     colour: this.colours.get(row.site) ?? colour("--rest")};
      const least = mayLack(row) ? "\u2265 " : "";
      const cells = VIEWS.map((view) => {
        const {bytes: size, blocks} = row[view.key];
        const texts = blocks > 0 || least ? [least + bytes(size), least + count(blocks)] : ["-", "-"];
        return [make("td", style(view), texts[0]), make("td", style(view, "blocks"), texts[1])];
      });
      const net = make("td", netStyle, least && "\u2248 ", signedBytes(row.net));
      return rowsOfSite([...cells, net], place, this.words, {
        open: this.openSites.has(row.site), onToggle: (isOpen) => this.openSites[isOpen ? "add" : "delete"](row.site)});
    });
    const head = make("tr", {}, VIEWS.map((view) =>
      [make("th", style(view), view.title.toLowerCase().replace("live ", "")), make("th", style(view, "blocks"), "blocks")]),
      make("th", {...netStyle, title: "Live at the range's end, less live at its start"}, "net change"),
      make("th", {className: "site"}, "site"));
    const rest = rows.slice(this.rowLimit);
    const weight = sum(rest, (row) => row[key][unit]);
    fill(this.sites, rows.length > 0 && make("div", {className: "scroll"}, make("table", {className: "sites"}, head, body)),
      rest.length > 0 && soft(`And ${plural(rest.length, "more row")}, with ${unit === "bytes" ? bytes(weight) : plural(weight, "block")}. `,
        make("button", {onclick: () => ((this.rowLimit *= 4), this.showSites())}, "Show more")));
  }

  showView() {
    const {key, unit} = this.view;
    this.flame.show(this.history, this.chosen, this.measures[key],
      {unit, rootName: this.memory.name, words: this.words, hasSmallStacks: this.hasSmallStacks(key)});
    this.showTabs();
    this.showRemarks();
    this.showSites();
  }

  destroy() {
    this.plot.chart.destroy();
    this.overview.chart.destroy();
  }
}
