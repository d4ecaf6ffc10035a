// The grid: the matches of a query, or without one the collection itself.

import * as api from "../api.js";
import { button, iconButton } from "../ui/controls.js";
import { askFirst } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { Gallery, tile } from "../ui/gallery.js";
import { emptyState } from "../ui/notices.js";
import { thumbnail } from "../ui/pictures.js";
import { PHOTOS, sample } from "../ui/samples.js";

export class Results {
  #title = h("h2");
  #subtitle = h("span.muted");
  #gallery = new Gallery({
    load: (page, signal) => this.#load(page, signal),
    tile: (image) => this.#tile(image),
    empty: () => this.#empty(),
  });

  constructor(collection, query, onAdd, onRemoved) {
    Object.assign(this, { collection, query, onAdd, onRemoved });
    this.element = h(
      "section.card.stack.results",
      h("header", this.#title, this.#subtitle),
      this.#gallery.element,
    );
  }

  restart = () => this.#gallery.restart();
  refresh = () => this.#gallery.refresh();

  async #load(page, signal) {
    const { collection, query } = this;
    this.#title.textContent = query.source ? "Best matches" : "Images";
    this.#subtitle.textContent = query.source ? `for ${query.source.name}` : "Drop more here";
    if (!query.source)
      return (await api.images.list(collection, { ...query.filters, ...page }, signal)).images;
    return api.collections.search(collection, query.source.file, { ...query.parameters, ...page }, signal);
  }

  #tile(image) {
    const wanted = image.detections.filter(({ label }) => label === this.query.filters.label);
    const picture = thumbnail(
      api.stored(image, image.thumbnail_url),
      image.box ? [{ box: image.box }] : wanted,
    );
    return tile(
      `Search by ${image.id}`,
      picture,
      () => this.query.useStored(image),
      h("div.caption", h("small", image.id), "score" in image && h("b.number", image.score.toFixed(2))),
      iconButton("trash", `Remove ${image.id}`, () => this.#remove(image.id)),
    );
  }

  #remove(id) {
    return askFirst("Remove this image?", `${id} leaves the collection for good.`, "Remove", async () => {
      await api.images.remove(this.collection, id);
      if (this.query.source?.id === id) this.query.clear();
      await this.onRemoved();
    });
  }

  #empty() {
    const { source, filters, minScore } = this.query;
    if (filters.label || filters.where || (source && minScore.value)) {
      return emptyState("search", "No image matches", "Loosen the filters, or add more images.");
    }
    const addSamples = async () => this.onAdd(await Promise.all(PHOTOS.map(sample)));
    const text = "Drop images, a folder or a zip here.";
    return emptyState("image", "This collection is empty", text, button("Add the samples", addSamples));
  }
}
