// Charts of bytes over time. A point holds until the next one.

const MOST_STEPS = 800;
const PALETTE = ["#4e84ee", "#f0933f", "#2fae92", "#d267ab", "#9373dc", "#c7ac2b", "#e06060", "#45b3d4"];

// `column` is 1 for a step's live bytes, and 2 for its reserved ones.
function pointsOf(steps, column, from, to, delay = 0) {
  const before = steps.findLast(([time]) => time <= from)?.[column] ?? 0;
  const within = steps.filter(([time]) => time > from && time <= to).map((step) => ({x: delay + step[0], y: step[column]}));
  return [{x: delay + from, y: before}, ...within, {x: delay + to, y: within.at(-1)?.y ?? before}];
}

const levelAt = (points, time) => points.findLast((point) => point.x <= time);

// Lines for the marks, with as many names as fit, and a dot at the peak.
const annotations = {
  id: "annotations",
  afterDatasetsDraw({ctx, chartArea: {top, bottom, right}, scales: {x, y}, marks = [], peak}) {
    ctx.save();
    Object.assign(ctx, {font: `11px ${Chart.defaults.font.family}`, textAlign: "left", textBaseline: "bottom"});
    const [ink, faint] = [colour("--soft"), colour("--mark")];
    const areFew = marks.length * 12 < x.width;
    let freeFrom = 0;
    for (const {time, mark} of marks) {
      const at = Math.round(x.getPixelForValue(time));
      const text = mark.length > 24 ? `\u2026${mark.slice(-23)}` : mark;
      const end = at + 3 + ctx.measureText(text).width;
      const isNamed = at >= freeFrom && end <= right;
      ctx.fillStyle = faint;
      if (areFew || isNamed) ctx.fillRect(at, top, 1, bottom - top);
      ctx.fillStyle = ink;
      ctx.fillRect(at, top - (isNamed ? 15 : 4), 1, isNamed ? 15 : 4);
      if (!isNamed) continue;
      ctx.fillText(text, at + 3, top - 5);
      freeFrom = end + 14;
    }
    if (peak) {
      Object.assign(ctx, {fillStyle: colour("--ink"), strokeStyle: colour("--card"), lineWidth: 1.5});
      ctx.beginPath();
      ctx.arc(x.getPixelForValue(peak.time), y.getPixelForValue(peak.bytes), 4.5, 0, 2 * Math.PI);
      ctx.fill();
      ctx.stroke();
    }
    ctx.restore();
  },
};

class Plot {
  // `element` must be in the page before the first draw. A bare plot has no axes.
  constructor(className, label, isBare = false) {
    this.element = make("div", {className: `plot ${className}`}, make("canvas", {role: "img", ariaLabel: label}));
    this.isBare = isBare;
  }

  // The first dataset is drawn on top.
  draw(datasets, from, to, {marks, peak} = {}) {
    Chart.defaults.color = colour("--soft");
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    const top = Math.max(4, most(datasets, ({data}) => most(data, (point) => point.y)));
    const stepSize = 2 ** Math.ceil(Math.log2(top / 7));
    const yTicks = Array.from({length: 1 + Math.floor((top * 1.04) / stepSize)}, (_, i) => i * stepSize);
    const grid = {color: colour("--line"), drawBorder: false, tickColor: "transparent"};
    const time = (value) => (to < 1e9 ? exactTime(value) : `${+(value / 1e9).toFixed(9)} s`);
    const display = !this.isBare;
    const options = {
      animation: false, parsing: false, maintainAspectRatio: false, events: [],
      layout: {autoPadding: false, padding: display ? {top: 20, right: 6} : {top: 3}},
      elements: {point: {radius: 0}, line: {stepped: true, borderWidth: 1.25}},
      plugins: {legend: {display: false}, tooltip: {enabled: false}},
      scales: {
        x: {type: "linear", display, min: from, max: Math.max(to, from + 1), grid: {...grid, display: false},
            ticks: {callback: time, maxTicksLimit: 9, maxRotation: 0, includeBounds: false}},
        y: {display, min: 0, max: top * 1.04, grid, afterFit: (axis) => display && (axis.width = 68),
            afterBuildTicks: (axis) => (axis.ticks = yTicks.map((value) => ({value}))),
            ticks: {callback: (value) => bytes(value).replace(".0", "")}},
      },
    };
    this.chart ??= new Chart(this.element.firstChild, {type: "line", options, plugins: [annotations]});
    Object.assign(this.chart, {options, marks, peak, data: {datasets}}).update();
  }

  timeAt(event) {
    const {x} = this.chart.scales;
    return Math.min(Math.max(x.getValueForPixel(event.clientX - this.element.getBoundingClientRect().left), x.min), x.max);
  }

  timePerPixel() {
    const {x} = this.chart.scales;
    return (x.max - x.min) / x.width;
  }

  // Lays an element over the time between two points.
  cover(element, from, to) {
    const [left, right] = [from, to].map((time) => this.chart.scales.x.getPixelForValue(time));
    const percent = (pixels) => `${(100 * pixels) / this.chart.width}%`;
    Object.assign(element.style, {left: percent(Math.min(left, right)), width: percent(Math.abs(right - left))});
    this.element.append(element);
  }

  // `describe` gives the tip for a time. `snap` gives the times that a drag between two would select.
  listen({describe, snap, drag, click, reset}) {
    const {element} = this;
    const selection = make("div", {className: "selection"});
    let start = null;
    const span = (event) => [this.timeAt(start), this.timeAt(event)].sort((a, b) => a - b);
    const hasMoved = (event) => start && Math.abs(event.clientX - start.clientX) > 4;
    element.onpointerdown = (event) => {
      if (event.button !== 0 || !drag) return;
      start = event;
      element.setPointerCapture(event.pointerId);
    };
    element.onpointermove = (event) => {
      if (hasMoved(event)) this.cover(selection, ...snap(...span(event)));
      if (describe) showTip(event, describe(this.timeAt(event)));
    };
    element.onpointercancel = () => ((start = null), selection.remove());
    element.onpointerup = (event) => {
      if (hasMoved(event)) drag(...span(event));
      else if (start) click?.(this.timeAt(event));
      element.onpointercancel();
      hideTip();
    };
    element.onpointerleave = hideTip;
    element.ondblclick = reset;
  }
}

function tipRows(time, datasets, note) {
  const rows = datasets.map((set) => [set, levelAt(set.data, time)]).filter(([, point]) => (point?.own ?? point?.y) > 0);
  return [make("b", {}, `highest near ${duration(time)}`, note && ` \u00b7 ${note}`),
    rows.map(([set, point]) => make("p", {className: "level"}, swatch(set.borderColor ?? set.backgroundColor),
      make("span", {}, set.label), bytes(point.own ?? point.y)))];
}

// The sites that get a colour: those that grow, and then those that hold most in the range. The
// steadiest comes first, since it makes the flattest base.
function topSites(history, chosen, from, to, growing) {
  const indexes = new Map();
  const groups = Int32Array.from(history.series, ({site}, i) => {
    if (!chosen[i] || site === SMALL_SITES) return -1;
    if (!indexes.has(site)) indexes.set(site, indexes.size);
    return indexes.get(site);
  });
  const [tops, sums] = [new Float64Array(indexes.size), new Float64Array(indexes.size)];
  history.walk(groups, indexes.size, from, to, (time, levels) => {
    for (let i = 0; i < levels.length; i++) {
      tops[i] = Math.max(tops[i], levels[i]);
      sums[i] += levels[i];
    }
  });
  const visible = most(tops, (top) => top) / 300;
  return [...indexes]
    .map(([site, i]) => ({site, top: tops[i], steadiness: sums[i] / tops[i], grows: growing.includes(site.location)}))
    .filter(({top, grows}) => top > (grows ? 0 : visible))
    .sort((a, b) => b.grows - a.grows || b.top - a.top).slice(0, PALETTE.length)
    .sort((a, b) => b.grows - a.grows || b.steadiness - a.steadiness).map(({site}) => site);
}

// Steps narrower than a pixel would fade out, so the highest stands for all those within `span`.
function widenSteps(steps, span) {
  const wide = [];
  for (let first = 0, end = 0; first < steps.length; first = end) {
    const until = steps[first].x + span;
    while (end === first || steps[end]?.x < until) end++;
    wide.push({...highest(steps.slice(first, end), (step) => step.total), x: steps[first].x});
    if (end - first > 1 && !(steps[end]?.x < until + span)) wide.push({...steps[end - 1], x: until});
  }
  return wide;
}

// Gives each site a colour, and lets it keep the one that it had.
function recolour(sites, old) {
  const free = PALETTE.filter((each) => !sites.some((site) => old.get(site) === each));
  return new Map(sites.map((site) => [site, old.get(site) ?? free.shift()]));
}

// From the bottom up. Each area reaches down to zero, behind those before it.
function stackedAreas(history, chosen, from, to, colours) {
  const sites = [...colours.keys()];
  const partial = new Set(history.series.filter((series, i) => chosen[i] && series.isPartial).map(({site}) => site));
  const groups = Int32Array.from(history.series, ({site}, i) =>
    !chosen[i] ? -1 : colours.has(site) ? sites.indexOf(site) : sites.length);
  const areas = [...sites, null].map((site) => ({
    site, label: site ? `${siteName(site)}${partial.has(site) ? " (at least)" : ""}` : "other sites", data: [],
    backgroundColor: colours.get(site) ?? colour("--rest"), fill: "origin", borderWidth: 0}));
  const steps = [];
  history.walk(groups, areas.length, from, to, (x, levels) =>
    steps.push({x, levels: [...levels], total: sum(levels, (level) => level)}));
  for (const {x, levels} of widenSteps(steps, (to.time - from.time) / MOST_STEPS)) {
    let y = 0;
    areas.forEach(({data}, i) => data.push({x: Math.min(x, to.time), y: (y += levels[i]), own: levels[i]}));
  }
  const shown = areas.filter(({data}) => data.some(({own}) => own > 0));
  for (const {data} of shown) data.push({...data.at(-1), x: to.time});
  return shown;
}

// The live bytes of one kind of memory in all the processes, on one clock.
function drawProcesses(plot, legend, processes, kind) {
  const NAMED = PALETTE.length;
  const lines = processes.flatMap((process) =>
    process.memories.filter((memory) => memory.kind === kind).map((memory) => ({process, memory})));
  if (lines.length > NAMED) lines.sort((a, b) => b.memory.peak - a.memory.peak);
  const datasets = lines.map(({process, memory}, i) => ({
    label: `${process.label}, ${memory.name}`, borderColor: PALETTE[i] ?? colour("--rest"),
    data: pointsOf(memory.steps, 1, 0, process.duration, process.delay)}));
  const named = datasets.slice(0, NAMED);
  plot.draw(datasets, 0, most(processes, (process) => process.delay + process.duration));
  plot.listen({describe: (time) => tipRows(time, named.filter(({data}) => time <= data.at(-1).x))});
  fill(legend, named.map((set) => make("span", {}, swatch(set.borderColor), set.label)),
    lines.length > NAMED && make("span", {}, swatch(colour("--rest")), `${count(lines.length - NAMED)} with lower peaks`));
}
