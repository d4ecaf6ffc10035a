// A model's stored examples: to look through, correct and delete.

import * as api from "../api.js";
import { labelPicture } from "../label/sheet.js";
import { askFirst } from "../ui/dialogs.js";
import { fill, h } from "../ui/dom.js";
import { Gallery, tile } from "../ui/gallery.js";
import { emptyState } from "../ui/notices.js";
import { labelChip, thumbnail } from "../ui/pictures.js";
import { count } from "../ui/words.js";
import { labelActions } from "./labels.js";

const UNLABELLED = Symbol(); // stands for a label, in the filter of the photos that have none
const UNLABELLED_ORDER = "After a training, those whose labels would help most come first.";

export class Examples {
  #counts = {};
  #unlabelled = 0;
  #label = null;
  #actions = h("div.row");
  #total = h("span.muted");
  #filters = h("div.palette");
  #gallery = new Gallery({
    load: (page, signal) => this.#load(page, signal),
    tile: (example) => this.#tile(example),
    empty: () => emptyState("image", "No examples yet", "About ten photos of each object are a good start."),
  });

  constructor(onChange) {
    this.onChange = onChange;
    const header = h("header", h("h2", "Examples"), this.#total);
    this.element = h(
      "section.card.stack.examples",
      header,
      this.#filters,
      this.#actions,
      this.#gallery.element,
    );
  }

  get labels() {
    return Object.keys(this.#counts);
  }

  async show(model) {
    this.model = model;
    this.#total.textContent = model.examples ? count(model.examples, "image") : "";
    await this.#gallery.refresh();
    fill(
      this.#filters,
      Object.entries(this.#counts).map(([label, objects]) => this.#filter(label, objects)),
      this.#unlabelled > 0 && this.#filter(UNLABELLED, this.#unlabelled),
    );
    this.#offerActions();
  }

  async edit(example) {
    const { name } = this.model;
    const { boxes, label, partial } = example;
    const remove = () =>
      askFirst("Delete this example?", "The image and its labels go for good.", "Delete", () =>
        api.examples.remove(name, example.id),
      );
    const outcome = await labelPicture({
      title: example.name,
      hint: "The next training learns from your changes.",
      picture: api.stored(example),
      file: () => api.examples.file(example),
      annotation: example.kind === "photo" ? { boxes, partial: partial && boxes.length > 0 } : { label },
      labels: this.labels,
      others: { Delete: remove },
      save: (annotation) => api.examples.correct(name, example.id, annotation),
    });
    if (outcome) await this.onChange();
  }

  async #load(page, signal) {
    if (this.model.unborn) return [];
    const filter = this.#label === UNLABELLED ? { unlabelled: true } : { label: this.#label };
    const listed = await api.examples.list(this.model.name, { ...page, ...filter }, signal);
    [this.#counts, this.#unlabelled] = [listed.labels, listed.unlabelled];
    if (this.#label === null || listed.total) return listed.examples;
    this.#label = null; // its last example is gone
    return this.#load(page, signal);
  }

  #filter(label, objects) {
    const pill = h(
      "button.pill",
      { ariaPressed: label === this.#label },
      label === UNLABELLED ? "Unlabelled" : labelChip(label),
      h("small", objects),
    );
    pill.onclick = () => {
      this.#label = label === this.#label ? null : label;
      for (const other of this.#filters.children) other.ariaPressed = other === pill && this.#label !== null;
      this.#offerActions();
      this.#gallery.restart();
    };
    return pill;
  }

  #offerActions() {
    if (this.#label === null) fill(this.#actions);
    else if (this.#label === UNLABELLED) fill(this.#actions, h("p.muted", UNLABELLED_ORDER));
    else fill(this.#actions, labelActions(this.model.name, this.#label, this.onChange));
  }

  #tile(example) {
    const { name, label, boxes, partial } = example;
    const picture = thumbnail(api.stored(example, example.thumbnail_url), boxes);
    const boxed = count(boxes.length, "box", "boxes") + (partial ? ", partial" : "");
    const caption = label ?? (boxes.length ? boxed : partial ? "unlabelled" : "background");
    return tile(`Edit ${name}`, picture, () => this.edit(example), h("small", caption));
  }
}
