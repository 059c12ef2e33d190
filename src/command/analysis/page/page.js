// Lays out the document that analysis/document.h describes.

function frameParts({function: name, location}, shown = location) {
  return [name && make("span", {className: "function"}, name), " ",
          make("span", {className: "location", title: location}, shown)];
}

function placeOf(place) {
  const summary = make("summary", {}, frameParts(place, place.location.replace(/.*\//, "")), " ",
    place.via && make("span", {className: "via"}, `via ${place.via}`));
  const frames = place.stack.map((frame) =>
    make("div", {className: frame.own ? "frame own" : "frame"}, frameParts(frame)));
  return make("details", {}, summary, make("div", {className: "stack"}, frames));
}

function tableCard({title, columns, rows, names, foot}) {
  const cells = (tag, texts) => texts.map((text, i) => make(tag, {className: i < names ? "name" : ""}, text));
  const sites = rows.some((row) => row.location);
  const head = make("tr", {}, cells("th", columns), sites && make("th", {className: "site"}, "site"));
  const body = rows.map((row) => {
    const site = sites && make("td", {className: "site"}, placeOf(row));
    if (site) site.style.setProperty("--share", `${row.share * 100}%`);
    return make("tr", {}, cells("td", row.cells), site);
  });
  const table = make("table", {className: sites ? "sites" : ""}, head, body);
  return card("", heading(title), rows.length > 0 && make("div", {className: "scroll"}, table), foot && soft(foot));
}

function findingCard({title, places}, prefix) {
  const rows = places.map((place) => make("tr", {},
    make("td", {className: "name"}, place.label), make("td", {className: "site"}, placeOf(place))));
  return card("finding", heading(prefix + title), make("table", {className: "sites"}, rows));
}

function figuresOf(processes) {
  const all = processes.flatMap((process) => process.memories.map((memory) =>
    ({...memory, name: processes.length > 1 ? `${process.label}, ${memory.name}` : memory.name})));
  if (all.length === 0) return null;
  const figure = (label, value, note) => card("", soft(label), make("b", {}, value), soft(note));
  const top = highest(all, (memory) => memory.peak);
  const pooled = all.filter((memory) => memory.pooled);
  const [hits, calls] = [sum(pooled, "hits"), sum(pooled, "allocations")];
  const complete = !processes.some((process) => process.warning);
  return make("div", {className: "figures"},
    figure("Peak live", bytes(top.peak), `${top.name}, after ${duration(top.peakTime)}`),
    figure("Peak reserved", bytes(top.peakReserved), top.capacity ? `of ${bytes(top.capacity)}` : top.name),
    figure("Allocations", count(sum(all, "allocations")), `${bytes(sum(all, "cumulative"))} in all`),
    calls > 0 && figure("Hit rate", share(hits, calls), `${count(calls - hits)} went to the driver`),
    figure(complete ? "Live at exit" : "Live at the end", bytes(sum(all, "live")),
           `in ${plural(sum(all, "liveBlocks"), "block")}`));
}

function showPage({about: aboutAll, verdict, processes, summary, notes}) {
  const main = document.querySelector("main");
  const several = processes.length > 1;
  const about = (process) => [process.about, ...process.settings].join(" \u00b7 ");
  const append = (...children) => main.append(...children.flat().filter(Boolean));
  document.title = `cupool: ${processes[0].command}`;
  append(
    make("p", {className: "brand"}, "cupool report"),
    make("h1", {}, processes[0].command),
    soft(several ? aboutAll : about(processes[0])),
    verdict && card("", make("p", {}, verdict)),
    processes.map(({warning}) => warning && card("warning", make("p", {}, warning))),
    [...new Set(processes.flatMap(({cautions}) => cautions))].map((text) => card("warning", make("p", {}, text))),
    processes.flatMap(({label, findings}) => findings.map((each) => findingCard(each, several ? `${label}: ` : ""))),
    !several && processes[0].leading.map(tableCard),
    figuresOf(processes));
  showCharts(main, processes);

  const own = make("div");
  const buttons = choices(processes, (process) => process.label, processes[0], (process) =>
    own.replaceChildren(make("div", {},
      several && card("", heading(process.command), soft(about(process))),
      several && process.leading.map(tableCard), flameCard(process), !several && tableCard(summary), process.tables.map(tableCard))));
  append(several && tableCard(summary), buttons, own,
    notes.length > 0 && card("warning", notes.map((note) => make("p", {}, note))));
}

showPage(JSON.parse(document.getElementById("data").textContent));
