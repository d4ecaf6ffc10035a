// A view's first screen, while there is nothing in it.

import { button } from "./controls.js";
import { h } from "./dom.js";

export const welcome = (title, steps, action, begin) =>
  h(
    "section.view.welcome",
    h("img", { src: "logo.svg", alt: "", width: 56, height: 56 }),
    h("h1", title),
    h(
      "ol",
      steps.map(([step, text]) => h("li.card", h("h3", step), h("p.muted", text))),
    ),
    button(action, begin, { look: "primary", symbol: "plus" }),
  );
