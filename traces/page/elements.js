// The parts of the page. Strings become text nodes and never markup, so any name is safe.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function refill(node, ...children) {
  node.replaceChildren();
  filled(node, {}, children);
}

const note = (...text) => html("p", { class: "note" }, text);
const button = (label, onclick) => html("button", { onclick }, label);

/** `entries` are pairs of a label and a colour. */
function legend(entries) {
  const swatch = (colour) => html("i", { style: `background: ${colour}` });
  return html("div", { class: "legend" },
    entries.map(([label, colour]) => html("span", {}, swatch(colour), label)));
}

/** `parts` are pairs of a size and a colour. */
function splitBar(parts, whole) {
  return html("div", { class: "split" }, parts.map(([size, colour]) =>
    html("span", { style: `width: ${100 * ratio(size, whole)}%; background: ${colour}` })));
}

function chooser(title, labels, chosen, choose) {
  const list = html("select", { "aria-label": title, onchange: () => choose(list.selectedIndex) },
    labels.map((label) => html("option", {}, label)));
  list.selectedIndex = chosen;
  return html("label", {}, `${title} `, list);
}

/** `describe` gives the lines to show for a pointer event, or nothing. */
function withTooltip(node, describe) {
  const tooltip = document.getElementById("tooltip");
  node.addEventListener("pointermove", (event) => {
    const lines = describe(event);
    tooltip.hidden = !lines;
    if (!lines) return;
    tooltip.textContent = lines.filter(Boolean).join("\n");
    tooltip.style.left = "0";
    const beside = (at, size, room) => Math.max(0, at + size + 30 > room ? at - size - 14 : at + 14);
    tooltip.style.top = `${beside(event.clientY, tooltip.offsetHeight, innerHeight)}px`;
    tooltip.style.left = `${beside(event.clientX, tooltip.offsetWidth, innerWidth)}px`;
  });
  node.addEventListener("pointerleave", () => { tooltip.hidden = true; });
  return node;
}
