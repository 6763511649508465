// Describes elements, and patches the page to match. A string only ever becomes a text node, and an
// element that is still described is kept, with its focus, scroll position and typed text.

class Description {
  constructor(selector, props, children) {
    const [tag, ...classes] = selector.split(".");
    const names = [...classes, props.class].filter(Boolean).join(" ");
    this.selector = selector;
    this.tag = tag || "div";
    this.props = { ...props, class: names || null };
    this.children = children;
  }
}

// h("td.number", {title: "…"}, children…). Props are attributes, but for these:
//   key    tells siblings apart when their order may change
//   on…    an event handler
//   style  an object of CSS properties
//   value, checked
//   paint  [function of the element, …inputs]: called once it is on the page, and when an input changes
export function h(selector, ...rest) {
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  return new Description(selector, props, rest);
}

const shown = new WeakMap(); // by element: its props, and its child nodes by their places

// A child's place counts absent siblings too, so that one that appears displaces no other.
function* placed(children, prefix = "") {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* placed(child, `${prefix}${index}/`);
    else if (child instanceof Description)
      yield [`${prefix}${child.props.key ?? index} ${child.selector}`, child];
    else if (child != null && child !== false) yield [`${prefix}${index}`, String(child)];
  }
}

function patchValue(element, value, before) {
  const typed = ["text", "search", "number"].includes(element.type);
  const beingEdited = element === document.activeElement && element.value !== before;
  if (typed && (value === before || beingEdited)) return;
  if (element.value !== String(value ?? "")) element.value = value ?? "";
}

function patchProp(element, name, value, before, paints) {
  if (name === "value") patchValue(element, value, before);
  else if (name === "key" || value === before) return;
  else if (name === "paint") {
    if (value.some((input, i) => i && (!before || !Object.is(input, before[i]))))
      paints.push(() => value[0](element));
  } else if (name === "style") {
    for (const property of Object.keys({ ...before, ...value }))
      element.style.setProperty(property, value?.[property] ?? "");
  } else if (name === "checked" || name.startsWith("on")) element[name] = value;
  else if (value == null || (value === false && !name.startsWith("aria-")))
    element.removeAttribute(name);
  else element.setAttribute(name, value);
}

function patchChildren(parent, children, before, paints) {
  const wanted = new Map(placed(children));
  for (const [place, node] of before) if (!wanted.has(place)) node.remove();
  const nodes = new Map();
  let next = parent.firstChild;
  for (const [place, child] of wanted) {
    const isText = typeof child === "string";
    const node = before.get(place) ?? (isText ? new Text() : document.createElement(child.tag));
    if (!isText) patch(node, child, paints);
    else if (node.data !== child) node.data = child;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    nodes.set(place, node);
  }
  return nodes;
}

function patch(element, { props, children }, paints) {
  const before = shown.get(element) ?? { props: {}, nodes: new Map() };
  const nodes = patchChildren(element, children, before.nodes, paints);
  for (const name of Object.keys({ ...before.props, ...props }))
    patchProp(element, name, props[name], before.props[name], paints);
  shown.set(element, { props, nodes });
}

export function render(element, ...children) {
  const focused = document.activeElement;
  const paints = [];
  patch(element, { props: {}, children }, paints);
  // Moving a row takes the focus from what is in it.
  if (focused.isConnected && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
  for (const paint of paints) paint();
}

let draw;
let due = false;

export function onRedraw(drawScreen) {
  draw = drawScreen;
}

export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}
