// Sites and frames, with their source lines. `report` is the page's data.

const LINES_AROUND = 5;

const shortLocation = (location) => location.replace(/.*\//, "");
const siteName = (site) => [site.function, shortLocation(site.location)].filter(Boolean).join(" ");

function findSource(location) {
  const [, path, line] = location.match(/^(.*):(\d+)$/s) ?? [];
  const file = path && Object.hasOwn(report.sources ?? {}, path) ? report.sources[path] : null;
  return {path, line: Number(line), file};
}

// The text of a frame's or a site's own line. Empty if it is unknown, or may have moved.
function ownLine(place) {
  const {line, file} = findSource(place.location);
  return file?.changed ? "" : file?.lines?.[line]?.trim() ?? "";
}

// Whether a frame or a site has each word of a search, in its names or its own line. A search is a
// list of words in lower case. Line 3 is not found in line 37.
function matches(place, words) {
  const names = `${place.function ?? ""} ${place.location} ${place.via ?? ""} `.toLowerCase();
  return words.every((word) =>
    names.includes(/:\d+$/.test(word) ? `${word} ` : word) || ownLine(place).toLowerCase().includes(word));
}

// The lines around a location, or why there are none. Null if it names no line.
function sourceOf(location) {
  const {path, line, file} = findSource(location);
  if (!path || !report.sources) return null;
  const none = (reason) => make("p", {className: "soft unread"}, `No source from ${path}: ${reason}.`);
  if (file?.problem) return none(file.problem);
  if (file && line > file.count) return none(`It has only ${plural(file.count, "line")}, so it is not the file that ran`);
  if (!(line in (file?.lines ?? {}))) return none("The page has no room for more");
  const lines = [];
  for (let number = line - LINES_AROUND; number <= line + LINES_AROUND; number++)
    if (number in file.lines)
      lines.push(make("div", {className: number === line ? "here" : ""},
        make("span", {}, `${number}`), make("code", {}, file.lines[number])));
  return make("div", {className: "source"},
    make("p", {}, location, file.changed && make("b", {}, " (written after the run began, so lines may have moved)")),
    make("div", {className: "lines"}, lines));
}

function frameParts(place, words, location = place.location) {
  return make(words.length > 0 && matches(place, words) ? "mark" : "span", {},
    place.function && make("span", {className: "function"}, place.function), " ",
    make("span", {className: "location", title: place.location}, location));
}

// Its body is made when it is first opened.
function disclosure(summary, makeBody) {
  const details = make("details", {}, make("summary", {}, summary));
  details.ontoggle = () => details.open && details.children.length === 1 && details.append(makeBody());
  return details;
}

function frameOf(frame, words) {
  const {line, file} = findSource(frame.location);
  const parts = frameParts(frame, words);
  return make("div", {className: frame.own ? "frame own" : "frame"},
    file?.lines?.[line] === undefined ? parts : disclosure(parts, () => sourceOf(frame.location)));
}

// A site in one line.
function siteSummary(place, words) {
  return [place.colour && swatch(place.colour), frameParts(place, words, shortLocation(place.location)), " ",
    place.via && make("span", {className: "via"}, `via ${place.via}`),
    ownLine(place) && make("code", {className: "line"}, ownLine(place))];
}

// A site's source and its stack.
function siteDetails(place, words) {
  const stack = () => make("div", {className: "stack"}, place.stack.map((frame) => frameOf(frame, words)));
  const hasSource = findSource(place.location).file?.lines;
  return [sourceOf(place.location), hasSource ? disclosure(make("span", {className: "soft"}, "Call stack"), stack) : stack()];
}
