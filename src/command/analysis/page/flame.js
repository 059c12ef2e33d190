// The call tree at a memory's peak, from the root down. A box is as wide as the bytes under it.

const ROW_HEIGHT = 24;
const LETTER_WIDTH = 7.3;

function treeOf(list) {
  const boxes = list.map(([, name, location, role, size, blocks]) =>
    ({name, location, role, size, blocks, children: []}));
  list.forEach(([parent], i) => {
    boxes[i].parent = boxes[parent];
    boxes[parent]?.children.push(boxes[i]);
  });
  for (const box of boxes) box.children.sort((a, b) => b.size - a.size);
  return boxes[0];
}

function colourOf({name, role}) {
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 1009;
  const shade = hash / 1009;
  if (role === "site") return `hsl(${18 + 26 * shade} 96% ${68 + 4 * shade}%)`;
  if (role === "library") return `hsl(${150 + 20 * shade} 48% 72%)`;
  if (role === "program") return `hsl(${206 + 20 * shade} 84% ${79 + 6 * shade}%)`;
  return "#d3d9e3";
}

// A narrow box would show only the namespace, so that goes first.
function labelOf(box, pixels) {
  const room = (pixels - 8) / LETTER_WIDTH;
  if (room < 3) return null;
  const line = box.location.match(/[^/]*:\d+$/)?.[0];
  const size = bytes(box.size);
  const parts = box.name.split(/::(?![^<]*>)/);
  const fits = (...texts) => texts.join(" ").length <= room;
  const isVague = /^(apply|meta|impl|call|run|operator\(\))$/.test(parts.at(-1));
  while (parts.length > (isVague ? 2 : 1) && !fits(parts.join("::"), size)) parts.shift();

  let name = parts.join("::");
  // PyTorch's generated functions all begin alike.
  if (!fits(name)) name = name.replace(/^(THPVariable|structured|wrapper_[A-Z]+)_/, "");
  const details = [line ? `${line} ${size}` : size, size].find((text) => fits(name, text));
  return [name, details && make("small", {}, ` ${details}`)];
}

function showTip(event, box, total) {
  const tip = document.getElementById("tip");
  tip.replaceChildren(
    make("b", {}, box.name), make("p", {}, box.location),
    make("p", {}, `${bytes(box.size)} in ${plural(box.blocks, "block")}, ${share(box.size, total)} of the peak`));
  tip.hidden = false;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const below = event.clientY + 18 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, room))}px`;
  tip.style.top = `${below ? event.clientY + 18 : event.clientY - tip.offsetHeight - 8}px`;
}

function drawFlame(flame, root, focus) {
  const hideTip = () => (document.getElementById("tip").hidden = true);
  const pixels = document.querySelector("main").clientWidth - 38;
  let rows = 0;
  window.onresize = () => drawFlame(flame, root, focus);
  function add(box, depth, left, width, className) {
    const button = make("button", {
      className, ariaLabel: box.name,
      onclick: () => (hideTip(), drawFlame(flame, root, box)),
      onmousemove: (event) => showTip(event, box, root.size),
      onmouseleave: hideTip,
    }, labelOf(box, width * pixels));
    Object.assign(button.style, {top: `${depth * ROW_HEIGHT}px`, left: `${left * 100}%`,
                                 width: `${width * 100}%`, background: colourOf(box)});
    flame.append(button);
    rows = Math.max(rows, depth + 1);
  }
  function descend(box, depth, left) {
    if (box.size / focus.size < 0.001) return;
    add(box, depth, left, box.size / focus.size, "");
    for (const child of box.children) {
      descend(child, depth + 1, left);
      left += child.size / focus.size;
    }
  }
  flame.replaceChildren();
  const above = [];
  for (let box = focus.parent; box; box = box.parent) above.unshift(box);
  above.forEach((box, depth) => add(box, depth, 0, 1, "above"));
  descend(focus, above.length, 0);
  flame.style.height = `${rows * ROW_HEIGHT}px`;
}

function flameCard(process) {
  const memories = process.memories.filter((memory) => memory.flame.length > 0);
  if (memories.length === 0) return null;
  const flame = make("div", {className: "flame"});
  // Under an inner pool, the driver's memory is mostly one box.
  const inner = memories.filter((memory) => memory.kind === "inner");
  const first = highest(inner.length > 0 ? inner : memories, (memory) => memory.peak);
  const buttons = choices(memories, (memory) => memory.name, first, (memory) => {
    const root = treeOf(memory.flame);
    drawFlame(flame, root, root);
  });
  return card("", heading("What held memory at the peak", buttons), flame,
    soft("Callers are blue, allocation sites orange, and the libraries that they called green. Click to zoom."));
}
