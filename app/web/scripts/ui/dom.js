// Elements are built, never parsed: a string always becomes a text node, so users' text stays text.

const SVG = "http://www.w3.org/2000/svg";

/** `h("p.note", { onclick }, "text", child)`. The properties are optional; false and null children vanish. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.classList.add(...classes);
  fill(element, children);
  // After the children, since a select takes no value before it has its options.
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name === "list" || name.includes("-")) element.setAttribute(name, value);
    else if (value !== undefined) element[name] = value;
  }
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

/** Replaces an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}
