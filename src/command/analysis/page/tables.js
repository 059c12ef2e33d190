// The tables of the whole run, as analysis/document.h describes them.

function siteCell(place, words, open) {
  const cell = make("td", {className: "site"}, placeOf(place, words, open));
  cell.style.setProperty("--share", `${(place.share ?? 0) * 100}%`);
  return cell;
}

const hasSites = (table) => table.rows.some((row) => row.location);

// `showRise` is called with a row of the table of growth.
function tableCard(table, words, {opensFirst, showRise} = {}) {
  const {title, columns, names, foot, folded} = table;
  const sites = hasSites(table);
  const rows = table.rows.filter((row) => !sites || [row, ...row.stack].some((place) => matches(place, words)));
  const cells = (tag, texts) => texts.map((text, i) => make(tag, {className: i < names ? "name" : ""}, text));
  const head = make("tr", {}, cells("th", columns), sites && make("th", {className: "site"}, "site"),
    rows[0]?.rise && make("th"));
  const body = rows.map((row, i) => make("tr", {}, cells("td", row.cells),
    sites && siteCell(row, words, opensFirst && i === 0 && Boolean(findSource(row.location).file?.lines)),
    row.rise && make("td", {}, make("button", {className: "rise", onclick: () => showRise(row)}, "Show in the chart"))));
  const hidden = table.rows.length - rows.length;
  const content = make("div", {},
    rows.length > 0 && make("div", {className: "scroll"}, make("table", {className: sites ? "sites" : ""}, head, body)),
    hidden > 0 && soft(`The search hides ${plural(hidden, "row")}.`), foot && soft(foot));
  return card("table", folded ? disclosure(make("h2", {}, title), () => content) : [heading(title), content]);
}

function findingCard({title, places}, prefix) {
  const rows = places.map((place) => make("tr", {},
    make("td", {className: "name"}, place.label), siteCell(place, [], false)));
  return card("finding", heading(prefix + title), make("table", {className: "sites"}, rows));
}
