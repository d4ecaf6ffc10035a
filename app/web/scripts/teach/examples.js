// A model's stored examples: to look through, correct and delete.

import * as api from "../api.js";
import { labelPicture } from "../label/sheet.js";
import { askFirst } from "../ui/dialogs.js";
import { fill, h } from "../ui/dom.js";
import { Gallery, tile } from "../ui/gallery.js";
import { emptyState } from "../ui/notices.js";
import { labelChip, thumbnail } from "../ui/pictures.js";
import { count } from "../ui/words.js";

export class Examples {
  #counts = {};
  #label = null;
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
    this.element = h("section.card.stack.examples", header, this.#filters, this.#gallery.element);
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
    );
  }

  async edit(example) {
    const { name } = this.model;
    const remove = () =>
      askFirst("Delete this example?", "The image and its labels go for good.", "Delete", () =>
        api.examples.remove(name, example.id),
      );
    const outcome = await labelPicture({
      title: example.name,
      hint: "The next training learns from your changes.",
      picture: api.stored(example),
      annotation: example.kind === "photo" ? { boxes: example.boxes } : { label: example.label },
      labels: this.labels,
      others: { Delete: remove },
      save: (annotation) => api.examples.correct(name, example.id, annotation),
    });
    if (outcome) await this.onChange();
  }

  async #load(page, signal) {
    if (this.model.unborn) return [];
    const { examples, labels } = await api.examples.list(
      this.model.name,
      { ...page, label: this.#label },
      signal,
    );
    this.#counts = labels;
    if (this.#label === null || Object.hasOwn(labels, this.#label)) return examples;
    this.#label = null; // its last example is gone
    return this.#load(page, signal);
  }

  #filter(label, objects) {
    const pill = h(
      "button.pill",
      { ariaPressed: label === this.#label },
      labelChip(label),
      h("small", objects),
    );
    pill.onclick = () => {
      this.#label = label === this.#label ? null : label;
      for (const other of this.#filters.children) other.ariaPressed = other === pill && this.#label !== null;
      this.#gallery.restart();
    };
    return pill;
  }

  #tile(example) {
    const { name, label, boxes } = example;
    const picture = thumbnail(api.stored(example, example.thumbnail_url), boxes);
    const caption = label ?? (boxes.length ? count(boxes.length, "box", "boxes") : "background");
    return tile(`Edit ${name}`, picture, () => this.edit(example), h("small", caption));
  }
}
