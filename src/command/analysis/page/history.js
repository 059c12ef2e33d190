// Answers questions about a range of one process's time, from what analysis/history_json.h
// describes. A range lies between two bounds, each {time, slice, mark?}, where `slice` is the first
// one after the bound. Only times at which the figures are exact become bounds.

const [ALLOCATED, RISE, CHANGE] = [0, 1, 2];
const SMALL_SITES = {location: "small sites"};

function numberReader(text) {
  let at = 0;
  const read = () => {
    const first = text.charCodeAt(at++) - 63;
    let number = (first & 31) >> 1;
    for (let digit = first, scale = 16; digit >= 32; scale *= 32) {
      digit = text.charCodeAt(at++) - 63;
      number += (digit & 31) * scale;
    }
    return first & 1 ? -number : number;
  };
  read.hasMore = () => at < text.length;
  return read;
}

class History {
  constructor({history, duration}) {
    Object.assign(this, {width: history.width, starts: history.starts, lacksMarks: history.lacksMarks});
    this.start = {time: 0, slice: 0};
    this.end = {time: duration, slice: this.starts.length};
    this.marks = history.marks.map(([slice, name, number]) =>
      ({time: this.starts[slice], slice, name, mark: `${name}:${number}`}));
    this.readTree(history);
    this.readPeaks(numberReader(history.peaks));
    this.readSums(numberReader(history.sums), history.sums.length / 4);
  }

  // Box 0 is the root. Series that have no callers get theirs under a box for small stacks.
  readTree({labels, boxes, sites, series}) {
    [this.parents, this.labels] = [[-1], [null]];
    const addBox = (parent, label) => (this.labels.push(label), this.parents.push(parent) - 1);
    for (const read = numberReader(boxes); read.hasMore(); ) addBox(read(), labels[read()]);
    let small = 0;
    this.series = series.map(([memory, index, box, isPartial]) => {
      const site = sites[index] ?? SMALL_SITES;
      if (box > 0) return {memory, site, box, isPartial};
      small ||= addBox(0, {function: "small stacks", location: "", role: "other"});
      const label = {function: site.function ?? site.location, location: site.function ? site.location : "",
                     role: index < 0 ? "other" : "site"};
      return {memory, site, box: addBox(small, label), isPartial, isSmall: true};
    });
  }

  readPeaks(read) {
    this.peaks = this.starts.flatMap((start, slice) => Array.from({length: read()}, () =>
      ({slice, memory: read(), bytes: read(), time: start + read(), highest: read(), isClaim: read() > 0})));
  }

  readSums(read, room) {
    const [series, kinds] = [new Uint32Array(room), new Uint32Array(room)];
    const [blocks, sizes] = [new Float64Array(room), new Float64Array(room)];
    const firsts = [0];
    for (let at = 0; read.hasMore(); firsts.push(at)) {
      for (let left = read(), number = 0; left > 0; left--, at++) {
        series[at] = number += read();
        kinds[at] = read();
        blocks[at] = read();
        sizes[at] = read();
      }
    }
    this.sums = {series, kinds, blocks, sizes, firsts};
  }

  // `round` is Math.floor, Math.ceil or Math.round.
  boundAt(time, round) {
    const multiple = round(time / this.width) * this.width;
    if (time >= this.end.time || multiple > this.end.time) return this.end;
    if (multiple <= 0) return this.start;
    const slice = this.starts.findIndex((start) => start >= multiple);
    return {time: multiple, slice: slice < 0 ? this.starts.length : slice};
  }

  // A mark is preferred if it is at most `pull` further away, and so is a rounder time.
  boundNear(time, pull) {
    const distance = (bound) => Math.abs(bound.time - time) - (bound.mark ? pull : 0);
    if (time <= 0) return this.start;
    if (time >= this.end.time) return this.end;
    const unit = this.width * 2 ** Math.max(0, Math.floor(Math.log2(pull / 2 / this.width)));
    return highest([this.boundAt(Math.round(time / unit) * unit, Math.round), this.end, ...this.marks], (bound) => -distance(bound));
  }

  // The frames of a series, from the innermost out.
  pathOf({box}) {
    const path = [];
    for (; box > 0; box = this.parents[box]) path.push(this.labels[box]);
    return path;
  }

  // For each series, whether it is of this memory, and its site or a frame matches the search.
  choose(memory, words) {
    const found = new Map();
    const isBelowMatch = new Uint8Array(this.parents.length);
    for (let box = 1; words.length > 0 && box < isBelowMatch.length; box++) {
      const label = this.labels[box];
      if (!found.has(label)) found.set(label, matches(label, words));
      isBelowMatch[box] = isBelowMatch[this.parents[box]] || found.get(label);
    }
    return this.series.map((series) =>
      series.memory === memory && (isBelowMatch[series.box] > 0 || matches(series.site, words)));
  }

  // The first highest level of a memory in a range. With no slice, it is the level at the start.
  peakOf(memory, from, to) {
    const {series, kinds, sizes, firsts} = this.sums;
    const isOwn = Uint8Array.from(this.series, (each) => each.memory === memory);
    let best = {bytes: 0, time: from.time};
    for (let at = 0; at < firsts[from.slice]; at++)
      if (isOwn[series[at]] && kinds[at] >= CHANGE) best.bytes += sizes[at];
    let between = 0;
    for (const peak of this.peaks) {
      if (peak.memory !== memory || peak.slice < from.slice || peak.slice >= to.slice) continue;
      if (peak.bytes > best.bytes) best = peak;
      else if (peak.bytes === best.bytes && peak.isClaim) best = {...peak, time: best.time};
      between = Math.max(between, peak.highest);
    }
    return {...best, highest: between};
  }

  // The bytes and blocks of each series: live at the memory's peak in the range; allocated in the
  // range and still live at its end; allocated in it; and live at its end less live at its start.
  measure(memory, from, to) {
    const {series, kinds, blocks, sizes, firsts} = this.sums;
    const totals = () => ({bytes: new Float64Array(this.series.length), blocks: new Float64Array(this.series.length)});
    const [peak, kept, allocated, net] = [totals(), totals(), totals(), totals()];
    const add = (total, at) => {
      total.bytes[series[at]] += sizes[at];
      total.blocks[series[at]] += blocks[at];
    };
    const moment = this.peakOf(memory, from, to);
    for (let slice = 0; slice < to.slice; slice++) {
      const isBeforePeak = slice < (moment.slice ?? from.slice);
      for (let at = firsts[slice]; at < firsts[slice + 1]; at++) {
        const kind = kinds[at];
        if (kind === RISE ? slice === moment.slice : kind >= CHANGE && isBeforePeak) add(peak, at);
        if (kind >= CHANGE && slice - (kind - CHANGE) >= from.slice) add(kept, at);
        if (kind === ALLOCATED && slice >= from.slice) add(allocated, at);
        if (kind >= CHANGE && slice >= from.slice) add(net, at);
      }
    }
    return {moment, peak, kept, allocated, net};
  }

  // Calls `visit` with a time and the live bytes of each group from then on: for each slice as at its
  // peak, and for the quiet time after it. `groups` has each series' group, or -1.
  walk(groups, groupCount, from, to, visit) {
    const {series, kinds, sizes, firsts} = this.sums;
    const [live, atPeak] = [new Float64Array(groupCount), new Float64Array(groupCount)];
    const timeOf = (slice) => (slice < to.slice ? this.starts[slice] : to.time);
    for (let slice = 0; slice <= to.slice; slice++) {
      if (slice === from.slice && timeOf(slice) > from.time) visit(from.time, live);
      if (slice === to.slice) break;
      atPeak.set(live);
      for (let at = firsts[slice]; at < firsts[slice + 1]; at++) {
        const group = groups[series[at]];
        if (group < 0) continue;
        if (kinds[at] === RISE) atPeak[group] += sizes[at];
        else if (kinds[at] >= CHANGE) live[group] += sizes[at];
      }
      if (slice < from.slice) continue;
      visit(this.starts[slice], atPeak);
      const quietFrom = (Math.floor(this.starts[slice] / this.width) + 1) * this.width;
      if (quietFrom < timeOf(slice + 1)) visit(quietFrom, live);
    }
  }
}
