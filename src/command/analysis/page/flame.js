// The call tree, from the root down. A box is as wide as the bytes or the allocations under it.

const ROW_HEIGHT = 22;
const LETTER_WIDTH = 7.3;
const MOST_BOXES = 1500;

function boxColour({function: name, role}) {
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 1009;
  const shade = hash / 1009;
  if (role === "site") return `hsl(${18 + 26 * shade} 96% ${68 + 4 * shade}%)`;
  if (role === "library") return `hsl(${150 + 20 * shade} 48% 72%)`;
  if (role === "program") return `hsl(${206 + 20 * shade} 84% ${79 + 6 * shade}%)`;
  return "#d3d9e3";
}

// A narrow box would show only the namespace, so that goes first.
function boxText(label, size, pixels) {
  const room = (pixels - 8) / LETTER_WIDTH;
  if (room < 3) return null;
  const line = label.location.match(/[^/]*:\d+$/)?.[0];
  const parts = label.function.split(/::(?![^<]*>)/);
  const fits = (...texts) => texts.join(" ").length <= room;
  const isVague = /^(apply|meta|impl|call|run|operator\(\))$/.test(parts.at(-1));
  while (parts.length > (isVague ? 2 : 1) && !fits(parts.join("::"), size)) parts.shift();

  let name = parts.join("::");
  // PyTorch's generated functions all begin alike.
  if (!fits(name)) name = name.replace(/^(THPVariable|structured|wrapper_[A-Z]+)_/, "");
  const details = (line ? [`${line} \u00b7 ${size}`, line, size] : [size]).find((text) => fits(name, text));
  return [name, details && make("small", {}, ` ${details}`)];
}

class Flame {
  constructor() {
    this.graph = make("div", {className: "flame"});
    this.source = make("div", {className: "picked"});
    const roles = {program: "caller", site: "site", library: "library"};
    this.key = make("div", {className: "legend soft"},
      Object.entries(roles).map(([role, text]) => make("span", {}, swatch(boxColour({function: "", role})), text)),
      make("span", {}, "Click a box to zoom in and see its source. The narrowest are left out."));
    this.focus = 0;
  }

  // `totals` has the bytes and blocks of each series, and `unit` says which of them is the width.
  show(history, chosen, totals, {unit, rootName, words, hasSmallStacks}) {
    const {parents} = history;
    const sums = {bytes: new Float64Array(parents.length), blocks: new Float64Array(parents.length)};
    history.series.forEach(({box}, i) => {
      if (!chosen[i]) return;
      sums.bytes[box] += totals.bytes[i];
      sums.blocks[box] += totals.blocks[i];
    });
    for (let box = parents.length - 1; box > 0; box--) {
      sums.bytes[parents[box]] += sums.bytes[box];
      sums.blocks[parents[box]] += sums.blocks[box];
    }
    Object.assign(this, {history, sums, unit, words, hasSmallStacks, root: {function: rootName, location: "", role: "other"}});
    this.draw(sums[unit][this.focus] > 0 ? this.focus : 0);
  }

  // The boxes under the focus that are wide enough, by their parents.
  visibleChildren(pixels) {
    const {parents} = this.history;
    const widths = this.sums[this.unit];
    for (let least = (2 * widths[this.focus]) / pixels; ; least *= 1.5) {
      const children = new Map([[this.focus, []]]);
      for (let box = this.focus + 1; box < parents.length && children.size <= MOST_BOXES; box++) {
        if (widths[box] < least || !children.has(parents[box])) continue;
        children.get(parents[box]).push(box);
        children.set(box, []);
      }
      if (children.size <= MOST_BOXES) return children;
    }
  }

  button(box, depth, left, width, pixels) {
    const {sums, unit, words} = this;
    const label = this.history.labels[box] ?? this.root;
    const least = this.hasSmallStacks && (box > 0 || words.length > 0) ? "\u2265 " : "";
    const size = least + (unit === "bytes" ? bytes(sums.bytes[box]) : `${count(sums.blocks[box])}\u00d7`);
    const text = boxText(label, size, width * pixels);
    const tip = () => [make("b", {}, label.function), make("p", {}, label.location), make("p", {},
      `${least}${bytes(sums.bytes[box])} in ${plural(sums.blocks[box], "block")}, ${share(sums[unit][box], sums[unit][0])}`)];
    const isFound = box > 0 && words.length > 0 && matches(label, words);
    const button = make("button", {
      className: isFound ? "found" : "", ariaLabel: label.function, tabIndex: text ? 0 : -1,
      onclick: () => (hideTip(), this.draw(box).focus({preventScroll: true})),
      onmousemove: (event) => showTip(event, tip()),
      onmouseleave: hideTip,
    }, text);
    Object.assign(button.style, {top: `${depth * ROW_HEIGHT}px`, left: `${left * 100}%`, width: `${width * 100}%`,
                                 background: isFound ? "" : boxColour(label)});
    return button;
  }

  // Returns the button of the focus.
  draw(focus) {
    this.focus = focus;
    const {parents, labels} = this.history;
    const widths = this.sums[this.unit];
    const pixels = Math.max(this.graph.clientWidth, 100);
    const [buttons, above] = [[], []];
    let rows = 0;
    if (widths[focus] > 0) {
      for (let box = parents[focus]; box >= 0; box = parents[box]) above.unshift(box);
      above.forEach((box, depth) => buttons.push(this.button(box, depth, 0, 1, pixels)));
      for (const button of buttons) button.classList.add("above");
      const children = this.visibleChildren(pixels);
      const descend = (box, depth, left) => {
        buttons.push(this.button(box, depth, left, widths[box] / widths[focus], pixels));
        rows = Math.max(rows, depth + 1);
        for (const child of children.get(box).sort((a, b) => widths[b] - widths[a])) {
          descend(child, depth + 1, left);
          left += widths[child] / widths[focus];
        }
      };
      descend(focus, above.length, 0);
    }
    fill(this.graph, buttons).style.height = `${rows * ROW_HEIGHT}px`;
    this.key.hidden = rows === 0;
    fill(this.source, focus > 0 && sourceOf(labels[focus].location));
    return buttons[above.length];
  }
}
