// Try: one image, and what one or two models make of it.

import * as api from "../api.js";
import { latestOnly } from "../http.js";
import { toggle } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { acceptDrops, acceptPastes, pickButton, sample, SAMPLES } from "../ui/files.js";
import { Pane } from "./pane.js";

const DEFAULT_MODEL = "demo";

/** Outlives the view, so that a photo can be tried again after a visit to Teach. */
let lastFile = null;

export async function tryView(name, signal) {
  const models = (await api.models.list()).filter((model) => model.version);
  const names = models.map((model) => model.name);
  const first = [name, DEFAULT_MODEL].find((each) => names.includes(each)) ?? names[0];
  const remember = (chosen) => history.replaceState(null, "", `#/try/${chosen}`);
  const panes = [new Pane(models, first, remember)];
  const board = h("div.panes", panes[0].element);
  const previewRequest = latestOnly();
  let subject;

  function open([file]) {
    lastFile = file;
    subject = { file, picture: api.preview(file, previewRequest()) };
    showAll();
  }

  function showAll() {
    for (const pane of panes) pane.show(subject, attention.control.checked);
  }

  function compare({ target }) {
    if (!target.checked) return panes.pop().element.remove();
    const other = names.find((each) => each !== panes[0].model.name) ?? first;
    panes.push(new Pane(models, other));
    board.append(panes[1].element);
    panes[1].show(subject, attention.control.checked);
  }

  const attention = toggle("Show attention", { onchange: showAll });
  const sampleButton = (file, index) =>
    h(
      "button.sample",
      { type: "button", onclick: async () => open([await sample(file)]) },
      h("img", { src: `samples/${file}`, alt: `Sample ${index + 1}` }),
    );

  open([lastFile ?? (await sample(SAMPLES[0]))]);
  acceptPastes(open, signal);
  const view = h(
    "section.view",
    h(
      "header.heading",
      h(
        "div",
        h("h1", "See what it finds"),
        h("p.muted", "Drop or paste an image anywhere, or take a sample."),
      ),
      h("div.row.switches", attention, toggle("Compare two models", { onchange: compare })),
      h("div.row", SAMPLES.map(sampleButton), pickButton("Choose an image", open, { look: "primary" })),
    ),
    board,
  );
  return acceptDrops(view, open);
}
