// The selected range of a history, and the fields that show and set it.

const TIME_UNITS = [[/^(ms|msec|milliseconds?)$/, 1e6], [/^(|s|secs?|seconds?)$/, 1e9],
                    [/^(m|mins?|minutes?)$/, 60e9], [/^(h|hr|hours?)$/, 3600e9]];

const isBefore = (a, b) => a.slice < b.slice || (a.slice === b.slice && a.time < b.time);

class TimeRange {
  constructor(history, onChange) {
    Object.assign(this, {history, onChange, from: history.start, to: history.end});
    const field = (name) => make("input", {name, ariaLabel: name, spellcheck: false, autocomplete: "off",
                                           onchange: () => this.read(name), onfocus: ({target}) => target.select()});
    this.fields = {from: field("from"), to: field("to")};
    this.problem = make("span", {className: "problem", role: "alert"});
    this.movers = [-1, 1].map((way) => make("button", {
      ariaLabel: way < 0 ? "earlier" : "later", title: way < 0 ? "The range before" : "The range after",
      onclick: () => this.set(...this.neighbour(way))}, way < 0 ? "\u2039" : "\u203a"));
    this.resetter = make("button", {className: "reset", onclick: () => this.reset()}, "Whole run");
    this.element = make("div", {className: "range"}, this.problem,
      make("label", {}, "from ", this.fields.from), make("label", {}, "to ", this.fields.to), this.movers, this.resetter);
    this.showBounds();
  }

  get isWhole() {
    return this.from === this.history.start && this.to === this.history.end;
  }

  nameOf(bound) {
    return bound === this.history.start ? "start" : bound === this.history.end ? "end" : bound.mark ?? exactTime(bound.time);
  }

  showBounds() {
    this.fields.from.value = this.nameOf(this.from);
    this.fields.to.value = this.nameOf(this.to);
    this.problem.textContent = "";
    this.resetter.disabled = this.isWhole;
    this.movers.forEach((button, i) => (button.disabled = !this.neighbour(2 * i - 1)));
  }

  set(from, to) {
    Object.assign(this, {from, to, adopted: null});
    this.showBounds();
    this.onChange();
  }

  // The range as one would type it, for `adopt`. An end of the run is empty.
  get texts() {
    const {start, end} = this.history;
    return this.adopted ?? [this.from, this.to].map((bound) => (bound === start || bound === end ? "" : this.nameOf(bound)));
  }

  // Starts with another process's range, if this one has it. The texts are passed on as they came, so
  // that going through the processes neither widens the range nor loses it.
  adopt(texts) {
    this.adopted = texts;
    const [from, to] = [this.parse(texts[0], "from"), this.parse(texts[1], "to")];
    const exists = typeof from !== "string" && typeof to !== "string" && isBefore(from, to);
    if (exists) Object.assign(this, {from, to});
    this.showBounds();
    if (!exists && texts.some(Boolean))
      this.problem.textContent = `The page has no range from ${texts[0] || "start"} to ${texts[1] || "end"} for this process.`;
  }

  reset() {
    this.set(this.history.start, this.history.end);
  }

  // The bounds nearest to two times, or those around them if that leaves nothing.
  snap(from, to, pull) {
    const {history} = this;
    const near = [history.boundNear(from, pull), history.boundNear(to, pull)];
    if (isBefore(...near)) return near;
    return [history.boundAt(Math.min(from, history.end.time - 1), Math.floor), history.boundAt(to, Math.ceil)];
  }

  // Selects the time between the marks on either side.
  selectAround(time) {
    const {marks, start, end} = this.history;
    const next = marks.findIndex((mark) => mark.time > time);
    if (marks.length > 0) this.set((next < 0 ? marks.at(-1) : marks[next - 1]) ?? start, marks[next] ?? end);
  }

  // Selects as much as can be of a stretch. Whole steps are best, since they leave only what leaks.
  selectWithin(since, until) {
    const {history} = this;
    const marks = history.marks.filter(({time}) => time >= since && time <= until);
    const steps = marks.filter(({name}) => name === marks[marks.length >> 1].name);
    const areEnough = steps.length > 4 || (steps.length > 1 && steps.at(-1).time - steps[0].time > (until - since) / 2);
    const bounds = areEnough ? [steps[0], steps.at(-1)]
                             : [history.boundAt(since, Math.ceil), history.boundAt(until, Math.floor)];
    this.set(...(isBefore(...bounds) ? bounds : this.snap(since, until, 0)));
  }

  // The bounds of as many marks or as much time, just before or after. Null if the run has none.
  neighbour(way) {
    const {history, from, to} = this;
    if (from.mark && to.mark) {
      const marks = history.marks.filter(({name}) => name === from.name || name === to.name);
      const [first, last] = [marks.indexOf(from), marks.indexOf(to)];
      const bounds = [first, last].map((index) => marks[index + way * (last - first)]);
      return bounds.every(Boolean) ? bounds : null;
    }
    if (way < 0 ? from === history.start : to === history.end) return null;
    const length = Math.max(to.time - from.time, history.width);
    return way < 0 ? [history.boundAt(from.time - length, Math.round), from] : [to, history.boundAt(to.time + length, Math.round)];
  }

  // Takes what --from and --to take. Returns a bound, or a message.
  parse(text, name) {
    const {history} = this;
    const [, number, unit] = text.toLowerCase().match(/^(\d+\.?\d*|\.\d+)\s*([a-z]*)$/) ?? [];
    const factor = number && TIME_UNITS.find(([names]) => names.test(unit))?.[1];
    if (factor) return history.boundAt(Math.round(number * factor), name === "from" ? Math.floor : Math.ceil);
    const mark = history.marks.find((each) => each.mark === text || each.mark === `${text}:1`);
    if (mark) return mark;
    if (text === "" || text === (name === "from" ? "start" : "end")) return name === "from" ? history.start : history.end;
    const [, markName, wanted] = text.match(/^(.*):(\d+)$/) ?? [];
    const others = history.marks.filter((each) => each.name === markName);
    if (others.length === 0) return `"${text}" is neither a time, such as 1.5s, nor a mark that the page has.`;
    const nearest = highest(others, (each) => -Math.abs(each.mark.slice(markName.length + 1) - wanted));
    return `The page has no ${text}. The nearest is ${nearest.mark}.`;
  }

  // A bound that passes the other one sends that to its end of the run.
  read(name) {
    const {start, end} = this.history;
    const bound = this.parse(this.fields[name].value.trim(), name);
    if (typeof bound === "string" || bound === (name === "from" ? end : start)) {
      this.showBounds();
      this.problem.textContent = typeof bound === "string" ? bound : `That leaves nothing of the run's ${duration(end.time)}.`;
    } else if (name === "from") {
      this.set(bound, isBefore(bound, this.to) ? this.to : end);
    } else {
      this.set(isBefore(this.from, bound) ? this.from : start, bound);
    }
  }
}
