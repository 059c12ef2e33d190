// The tables of the whole run, as analysis/document.h describes them.

// A site's row, with the cells `before` and `after` it, and a second row that opens under that.
// There the source has the whole width of the table.
function rowsOfSite(before, place, words, {after, open = false, onToggle} = {}) {
  const opener = make("details", {open}, make("summary", {}, siteSummary(place, words)));
  const site = make("td", {className: "site"}, opener);
  site.style.setProperty("--share", `${(place.share ?? 0) * 100}%`);
  const row = make("tr", {}, before, site, after);
  const opened = make("td", {className: "opened", colSpan: row.cells.length});
  const below = make("tr", {}, opened);
  const show = () => {
    below.hidden = !opener.open;
    if (opener.open && !opened.hasChildNodes()) fill(opened, siteDetails(place, words));
  };
  opener.ontoggle = () => (show(), onToggle?.(opener.open));
  show();
  return [row, below];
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
  const body = rows.map((row, i) => !sites ? make("tr", {}, cells("td", row.cells)) :
    rowsOfSite(cells("td", row.cells), row, words, {
      open: Boolean(opensFirst && i === 0 && findSource(row.location).file?.lines),
      after: row.rise && make("td", {}, make("button", {className: "rise", onclick: () => showRise(row)}, "Show in the chart"))}));
  const hidden = table.rows.length - rows.length;
  const content = make("div", {},
    rows.length > 0 && make("div", {className: "scroll"}, make("table", {className: sites ? "sites" : ""}, head, body)),
    hidden > 0 && soft(`The search hides ${plural(hidden, "row")}.`), foot && soft(foot));
  return card("table", folded ? disclosure(make("h2", {}, title), () => content) : [heading(title), content]);
}

function findingCard({title, places}, prefix) {
  const rows = places.map((place) => rowsOfSite(make("td", {className: "name"}, place.label), place, []));
  return card("finding", heading(prefix + title), make("table", {className: "sites"}, rows));
}
