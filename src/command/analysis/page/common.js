// Strings become text nodes, so no name from a trace is ever parsed as HTML.
function make(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

const soft = (...texts) => make("p", {className: "soft"}, ...texts);
const card = (className, ...children) => make("section", {className: `card ${className}`}, ...children);
const heading = (title, aside) => make("div", {className: "top"}, make("h2", {}, title), aside);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((best, item) => Math.max(best, of(item)), 0);
const highest = (items, of) => items.reduce((best, item) => (of(item) > of(best) ? item : best));

const COUNTS = new Intl.NumberFormat("en");
const count = (number) => COUNTS.format(number);
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const share = (part, whole) => `${(Math.floor((1000 * part) / (whole || 1)) / 10).toFixed(1)}%`;

function bytes(number) {
  if (number < 1024) return `${Math.round(number)} B`;
  let power = 1;
  while (number >= 1024 ** (power + 1)) power++;
  return `${(Math.round((10 * number) / 1024 ** power) / 10).toFixed(1)} ${"KMGTPE"[power - 1]}iB`;
}

const signedBytes = (number) => (number === 0 ? "0" : `${number > 0 ? "+" : "\u2212"}${bytes(Math.abs(number))}`);

// Times are in nanoseconds.
const duration = (time) => (time < 1e9 ? `${(time / 1e6).toFixed(1)} ms` : `${(time / 1e9).toFixed(2)} s`);
const exactTime = (time) => (time < 1e9 ? `${+(time / 1e6).toFixed(6)} ms` : `${+(time / 1e9).toFixed(9)} s`);

const swatch = (background) => make("i", {className: "swatch", style: `background: ${background}`});

// Buttons, of which one is chosen; or a menu, if there are many.
function choices(label, items, nameOf, chosen, choose) {
  if (items.length > 6) {
    const options = items.map((item) => make("option", {selected: item === chosen}, nameOf(item)));
    return make("select", {ariaLabel: label, onchange: ({target}) => choose(items[target.selectedIndex])}, options);
  }
  const buttons = items.map((item) => make("button", {ariaPressed: item === chosen, onclick() {
    for (const button of buttons) button.ariaPressed = button === this;
    choose(item);
  }}, nameOf(item)));
  return make("div", {className: "choices", role: "group", ariaLabel: label}, buttons);
}

const hideTip = () => (document.getElementById("tip").hidden = true);

function showTip({clientX, clientY}, content) {
  const tip = fill(document.getElementById("tip"), content);
  Object.assign(tip.style, {left: 0, top: 0});
  tip.hidden = false;
  const fitsRight = clientX + 16 + tip.offsetWidth < document.documentElement.clientWidth;
  const fitsBelow = clientY + 18 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, fitsRight ? clientX + 16 : clientX - tip.offsetWidth - 16)}px`;
  tip.style.top = `${Math.max(0, fitsBelow ? clientY + 18 : clientY - tip.offsetHeight - 8)}px`;
}
