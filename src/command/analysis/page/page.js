// Lays out the document that analysis/document.h describes, with what analysis/html.c adds.

const report = JSON.parse(document.getElementById("data").textContent);

const aboutOf = (process) => [process.about, ...process.settings].join(" \u00b7 ");

class Page {
  constructor() {
    const {about, verdict, processes, notes} = report;
    this.several = processes.length > 1;
    this.words = [];
    for (const name of ["heading", "leading", "holder", "whole"]) this[name] = make("div", {className: name});
    this.field = make("input", {type: "search", ariaLabel: "search", placeholder: "Search functions, files and source  ( / )",
                                spellcheck: false, oninput: () => this.search(this.field.value)});
    this.all = {plot: new Plot("all", "Live bytes of all processes"), legend: make("div", {className: "legend"}), title: make("h2")};
    this.all.card = card("", this.all.title, this.all.plot.element, this.all.legend);

    const first = processes.find((process) => risesOf(process).length > 0) ??
      processes.find(({leading}) => leading.some(hasSites)) ??
      processes.find(({memories}) => memories.length > 0) ?? processes[0];
    const warning = (...texts) => card("warning", texts.map((text) => make("p", {}, text)));
    document.title = `cupool: ${processes[0].command}`;
    fill(document.querySelector("main"),
      make("nav", {}, make("p", {className: "brand"}, "cupool report"),
        this.several && choices("process", processes, (process) => process.label, first, (process) => this.show(process)),
        this.field),
      make("h1", {}, processes[0].command),
      soft(this.several ? about : aboutOf(processes[0])),
      verdict && card("", make("p", {}, verdict)),
      processes.map((process) => process.warning && warning(process.warning)),
      [...new Set(processes.flatMap(({cautions}) => cautions))].map((text) => warning(text)),
      processes.flatMap(({label, findings}) => findings.map((each) => findingCard(each, this.several ? `${label}: ` : ""))),
      this.several && [this.all.card, this.heading], this.leading, this.holder, this.whole,
      notes.length > 0 && warning(...notes));
    this.show(first);

    addEventListener("resize", () => this.explorer?.showView());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => (this.explorer?.update(), this.showAll());
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      this.field.select();
    });
  }

  show(process) {
    this.process = process;
    if (this.explorer) this.selection = this.explorer.selection;
    this.explorer?.destroy();
    const searchFor = (text) => this.search((this.field.value = this.field.value === text ? "" : text));
    this.explorer = process.memories.length > 0 ? new Explorer(process, this.words, () => this.showAll(), searchFor) : null;
    if (this.selection) this.explorer?.adopt(this.selection);
    fill(this.heading, make("h2", {className: "part"}, `${process.label}: ${process.command}`), soft(aboutOf(process)));
    fill(this.holder, this.explorer?.element);
    this.explorer?.update();
    this.showTables();
    this.showAll();
  }

  showAll() {
    this.all.card.hidden = !this.explorer;
    if (!this.several || !this.explorer) return;
    const {kind} = this.explorer.memory;
    fill(this.all.title, `Live in all processes: ${kind}`);
    drawProcesses(this.all.plot, this.all.legend, report.processes, kind);
  }

  // The leading tables that blame a site come before the chart.
  showTables() {
    const {leading, tables} = this.process;
    const showRise = (row) => this.explorer.showRise(row);
    const blaming = leading.filter(hasSites);
    const opened = blaming.find(({rows}) => rows[0].rise) ?? blaming[0];
    fill(this.leading, blaming.map((table) => tableCard(table, this.words, {opensFirst: table === opened, showRise})));
    fill(this.whole, make("h2", {className: "part"}, "The whole run"),
      [report.summary, ...leading.filter((table) => !hasSites(table)), ...tables].map((table) => tableCard(table, this.words)));
  }

  // The tables above the chart change their height, and the chart is kept where it was.
  search(text) {
    const top = this.holder.getBoundingClientRect().top;
    this.words = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.showTables();
    if (!this.explorer) return;
    this.explorer.words = this.words;
    this.explorer.update();
    if (scrollY > 0) scrollBy(0, this.holder.getBoundingClientRect().top - top);
  }
}

const page = new Page();
