// Building and updating the page. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly Child[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** @type {WeakMap<Node, Record<string, unknown>>} */
const handlers = new WeakMap();

/** @type {(children: Child) => (Node | string)[]} */
function flatten(children) {
  if (Array.isArray(children)) return children.flatMap(flatten);
  if (children === false || children === null || children === undefined) return [];
  return [children instanceof Node ? children : String(children)];
}

/** @type {(element: Element, name: string, value: string) => void} */
function setAttribute(element, name, value) {
  // The content security policy forbids the style attribute, but not the style object.
  if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = value;
  else element.setAttribute(name, value);
}

/** @type {(namespace: string) => (selector: string, attributes?: Attributes | null, ...children: Child[]) => Element} */
const builder = (namespace) => (selector, attributes, ...children) => {
  const [tag = "", ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  /** @type {Record<string, unknown>} */
  const on = {};
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") on[name] = value;
    else if (value !== false && value !== null && value !== undefined) {
      setAttribute(element, name, value === true ? "" : String(value));
    }
  }
  element.classList.add(...classes.filter(Boolean));
  handlers.set(Object.assign(element, on), on);
  element.append(...flatten(children));
  return element;
};

/** An HTML element, as in `h("a.button", { href, onclick }, "Text")`. */
export const h = builder("http://www.w3.org/1999/xhtml");

/** An SVG element, written like {@link h}. */
export const svg = builder("http://www.w3.org/2000/svg");

/** @type {(shown: Node, wanted: Node) => void} */
function update(shown, wanted) {
  if (!(shown instanceof Element && wanted instanceof Element)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) setAttribute(shown, name, value);
  }
  for (const name of Object.keys(handlers.get(shown) ?? {})) Object.assign(shown, { [name]: null });
  handlers.set(Object.assign(shown, handlers.get(wanted)), handlers.get(wanted) ?? {});
  patch(shown, [...wanted.childNodes]);
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? "") : ""}`;

/**
 * Makes an element's children match `children`. It keeps the nodes that it can, and with them the reader's focus,
 * selection and typing. A node with a `data-key` is only ever matched with the same key.
 * @type {(parent: Element, children: Child) => void}
 */
export function patch(parent, children) {
  const wanted = flatten(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const spare = Map.groupBy([...parent.childNodes], identity);
  const pairs = wanted.map((node) => ({ node, shown: spare.get(identity(node))?.shift() }));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const { node, shown } of pairs) {
    if (shown) update(shown, node);
    if (shown && shown === next) next = shown.nextSibling;
    else parent.insertBefore(shown ?? node, next);
  }
}

/** @type {(id: string) => HTMLElement} */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
