// Try: one image, and what one or two models make of it.

import * as api from "../api.js";
import { latestOnly } from "../http.js";
import { toggle } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { acceptDrops, acceptPastes, pickButton } from "../ui/files.js";
import { sample, samplesFor } from "../ui/samples.js";
import { Pane } from "./pane.js";

/** The user's own image outlives the view, so that it can be tried again after a visit to Teach. */
let ownFile = null;

export async function tryView(name, signal) {
  const [listed, choices] = await Promise.all([api.models.list(), api.models.choices()]);
  const models = listed.filter((model) => model.version);
  const names = models.map((model) => model.name);
  const first = [name, choices.photo_default].find((each) => names.includes(each)) ?? names[0];
  const panes = [new Pane(models, first, choose)];
  const board = h("div.panes", panes[0].element);
  const samples = h("div.row");
  const previewRequest = latestOnly();
  let subject;

  function open(file) {
    subject = { file, picture: api.preview(file, previewRequest()) };
    showAll();
  }

  function openOwn([file]) {
    open((ownFile = file));
  }

  async function openSample(name) {
    ownFile = null;
    const file = await sample(name);
    if (!ownFile) open(file);
  }

  /** A model comes with its samples. The user's own image stays. */
  async function choose(model) {
    history.replaceState(null, "", `#/try/${model}`);
    const offered = offerSamples(model);
    if (ownFile || offered.includes(subject.file.name)) panes[0].show(subject, attention.control.checked);
    else await openSample(offered[0]);
  }

  function offerSamples(model) {
    const thumbnail = (name, index) =>
      h(
        "button.sample",
        { type: "button", onclick: () => openSample(name) },
        h("img", { src: `samples/${name}`, alt: `Sample ${index + 1}` }),
      );
    fill(samples, samplesFor(model).map(thumbnail));
    return samplesFor(model);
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
  const [firstSample] = offerSamples(first);
  open(ownFile ?? (await sample(firstSample)));
  acceptPastes(openOwn, signal);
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
      h("div.row", samples, pickButton("Choose an image", openOwn, { look: "primary" })),
    ),
    board,
  );
  return acceptDrops(view, openOwn);
}
