// Buttons and fields.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** While its action is under way it shows so, and ignores a second click. */
export function button(text, action, { look = "plain", symbol, ...properties } = {}) {
  const element = h(`button.button.${look}`, { type: "button", ...properties }, symbol && icon(symbol), text);
  element.onclick = () => whileBusy(element, action);
  return element;
}

export const iconButton = (symbol, name, action) =>
  button(null, action, { look: "quiet.square", symbol, ariaLabel: name, title: name });

export async function whileBusy(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = null;
  }
}

export function field(name, control, hint) {
  control.ariaLabel = name;
  return h("label.field", h("span", name), control, hint && h("small", hint));
}

/** `choices` are pairs of a value and its text. */
export const select = (choices, properties = {}) => h("select", properties, options(choices));

export const options = (choices) => choices.map(([value, text]) => h("option", { value }, text));

export const toggle = (name, properties) =>
  h("label.toggle", h("input", { type: "checkbox", role: "switch", ...properties }), name);

/** The name of a new model or collection, which none of `taken` has. */
export function nameField(placeholder, taken) {
  const rule = "Lower-case letters, digits, hyphens and underscores.";
  const input = h("input", {
    name: "name",
    placeholder,
    required: true,
    pattern: "[a-z0-9][a-z0-9_\\-]{0,63}",
    title: rule,
    autocomplete: "off",
    autocapitalize: "none",
    oninput: () => input.setCustomValidity(taken.includes(input.value) ? "That name is taken." : ""),
  });
  return field("Name", input, rule);
}

/** A row of links to the models or collections, and a button for one more. */
export function shelf(place, names, current, newButton) {
  const link = (name) => h("a.pill", { href: `#/${place}/${name}`, ariaCurrent: name === current }, name);
  return h("nav.shelf", { ariaLabel: "Choose one" }, names.map(link), newButton);
}
