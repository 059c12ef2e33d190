// Strings become text nodes, so no name from a trace is ever parsed as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const soft = (text) => make("p", {className: "soft"}, text);
const card = (className, ...children) => make("section", {className: `card ${className}`}, ...children);
const heading = (title, aside) => make("div", {className: "top"}, make("h2", {}, title), aside);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();
const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);
const highest = (items, of) => items.reduce((best, item) => (of(item) > of(best) ? item : best));

const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const share = (part, whole) => `${(Math.floor((1000 * part) / whole) / 10).toFixed(1)}%`;

function bytes(number) {
  if (number < 1024) return `${Math.round(number)} B`;
  const power = Math.floor(Math.log2(number) / 10);
  return `${(number / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}iB`;
}

function duration(seconds) {
  return seconds < 1 ? `${(seconds * 1000).toFixed(1)} ms` : `${seconds.toFixed(2)} s`;
}

// A row of buttons, of which one is chosen. A single choice needs none.
function choices(items, nameOf, first, choose) {
  const buttons = items.map((item) => make("button", {onclick: () => press(item)}, nameOf(item)));
  function press(item) {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", items[i] === item));
    choose(item);
  }
  press(first);
  return items.length > 1 && make("div", {className: "choices"}, buttons);
}
