// Live and reserved bytes over time: a chart for each kind, all zoomed together.

const PALETTE = ["#2f6fed", "#e8833a", "#1fa187", "#c94f9b", "#8a63d2", "#b59a12", "#d94848", "#2aa3c7"];

// Where there are more lines than colours, those with the highest peaks are named and the rest are grey.
const isCrowded = (lines) => lines.length > PALETTE.length;
const namedOf = (lines) => (isCrowded(lines) ? 4 : lines.length);

function datasetsOf(lines, several) {
  return lines.flatMap(({process, memory}, i) => {
    const points = (column) => {
      const steps = [[0, 0, 0], ...memory.steps];
      steps.push([process.duration, ...steps[steps.length - 1].slice(1)]);
      return steps.map((step) => ({x: process.delay + step[0], y: step[column]}));
    };
    const alone = lines.length === 1;
    const own = alone ? colour("--live") : i < namedOf(lines) ? PALETTE[i] : colour("--reserved");
    const name = several ? `${process.label}, ${memory.name}` : memory.name;
    const reserved = alone ? colour("--reserved") : own;
    return [
      {label: alone ? "live" : name, data: points(1), fill: alone, borderColor: own,
       backgroundColor: `${own}40`},
      {label: alone ? "reserved" : `${name}, reserved`, data: points(2), fill: alone,
       borderColor: reserved, backgroundColor: `${reserved}22`, borderDash: [4, 3], borderWidth: 1},
    ];
  });
}

// Chart.js would give the nearest point. A step holds until the next one.
Chart.Interaction.modes.level = (chart, event) => {
  const time = chart.scales.x.getValueForPixel(event.x);
  chart.pointedTime = time;
  return chart.getSortedVisibleDatasetMetas().slice(0, 16).flatMap((meta) => {
    const data = chart.data.datasets[meta.index].data;
    const index = data.findLastIndex((point) => point.x <= time);
    return index < 0 ? [] : [{element: meta.data[index], datasetIndex: meta.index, index}];
  });
};
Chart.Tooltip.positioners.pointer = (items, position) => position;

function drawChart(canvas, lines, several, end) {
  const most = highest(lines.map(({memory}) => Math.max(memory.peak, memory.peakReserved, 4)), (x) => x);
  const stepSize = 2 ** Math.ceil(Math.log2(most / 5));
  const grid = {color: colour("--line"), drawBorder: false, tickColor: "transparent"};
  const tick = (time) => (end < 1 ? `${+(time * 1000).toPrecision(9)} ms` : `${+time.toPrecision(9)} s`);
  return new Chart(canvas, {
    type: "line",
    data: {datasets: datasetsOf(lines, several)},
    options: {
      animation: false, parsing: false, maintainAspectRatio: false,
      interaction: {mode: "level"},
      elements: {point: {radius: 0, hoverRadius: 0}, line: {stepped: true, borderWidth: 1.25}},
      scales: {
        x: {type: "linear", min: 0, max: end, grid: {...grid, display: false},
            ticks: {callback: tick, maxTicksLimit: 8, maxRotation: 0, includeBounds: false}},
        y: {min: 0, max: stepSize * Math.ceil(most / stepSize), grid,
            ticks: {stepSize, callback: (value) => bytes(value).replace(".0", "")}},
      },
      plugins: {
        legend: {align: "end", labels: {boxWidth: 10, boxHeight: 10,
                 filter: (item) => lines.length === 1 ||
                   (item.datasetIndex % 2 === 0 && item.datasetIndex < 2 * namedOf(lines))},
                 onClick(event, {datasetIndex, hidden}, {chart}) {
                   chart.setDatasetVisibility(datasetIndex, hidden);
                   if (lines.length > 1) chart.setDatasetVisibility(datasetIndex + 1, hidden);
                   chart.update();
                 }},
        tooltip: {position: "pointer", callbacks: {
          title: ([item]) => item && duration(item.chart.pointedTime),
          label: (item) => ` ${item.dataset.label}: ${bytes(item.raw.y)}`,
        }},
      },
    },
  });
}

function zoomByDragging(plot, chart, zoom) {
  const selection = make("div", {className: "selection"});
  const position = (event) => event.clientX - plot.getBoundingClientRect().left;
  let from = null;
  plot.onmousedown = (event) => (from = position(event));
  plot.onmousemove = (event) => {
    if (from === null) return;
    selection.style.left = `${Math.min(from, position(event))}px`;
    selection.style.width = `${Math.abs(from - position(event))}px`;
    plot.append(selection);
  };
  plot.onmouseup = plot.onmouseleave = (event) => {
    if (from !== null && Math.abs(from - position(event)) > 4)
      zoom(...[from, position(event)].sort((a, b) => a - b).map((x) => chart.scales.x.getValueForPixel(x)));
    from = null;
    selection.remove();
  };
  plot.ondblclick = () => zoom(0, Infinity);
}

function showCharts(parent, processes) {
  Chart.defaults.color = colour("--soft");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const end = Math.max(1e-6, ...processes.map((process) => process.delay + process.duration));
  const all = processes.flatMap((process) => process.memories.map((memory) => ({process, memory})));
  const kinds = [...new Set(all.map(({memory}) => memory.kind))]
    .map((kind) => all.filter(({memory}) => memory.kind === kind))
    .map((lines) => (isCrowded(lines) ? lines.sort((a, b) => b.memory.peak - a.memory.peak) : lines));
  if (kinds.length === 0) return;

  const charts = [];
  function zoom(from, to) {
    for (const chart of charts) {
      Object.assign(chart.options.scales.x, {min: Math.max(from, 0), max: Math.min(to, end)});
      chart.update();
    }
  }
  // The kind with the most memory gets the whole width.
  const main = highest(kinds, (lines) => highest(lines, (line) => line.memory.peak).memory.peak);
  const [first, rest] = [make("div"), make("div", {className: "charts"})];
  parent.append(first, rest);
  const plots = kinds.map((lines) => {
    const {name, kind} = lines[0].memory;
    const plot = make("div", {className: "plot"}, make("canvas", {role: "img", ariaLabel: `${kind} memory over time`}));
    const hint = `${lines.length > 1 ? "Solid is live, and dashed is reserved. " : ""}Drag to zoom; double-click to go back.`;
    const named = isCrowded(lines) ? ` (the ${namedOf(lines)} highest of ${lines.length} are named)` : "";
    const title = `Over time: ${lines.length > 1 ? kind : name}${named}`;
    (lines === main ? first : rest).append(card("", heading(title, lines === main && soft(hint)), plot));
    if (lines !== main) plot.style.height = "160px";
    return plot;
  });
  plots.forEach((plot, i) => {
    charts.push(drawChart(plot.firstChild, kinds[i], processes.length > 1, end));
    zoomByDragging(plot, charts[i], zoom);
  });
}
