// A grid of tiles that loads a page at a time.

import { latestOnly } from "../http.js";
import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { failure } from "./notices.js";

const PAGE_SIZE = 48;
const MAX_PAGE_SIZE = 999;

export class Gallery {
  element = h("div.gallery");
  #request = latestOnly();
  #tiles = h("ul.tiles");

  /** `load({ limit, offset }, signal)` resolves to items, `tile(item)` draws one, `empty()` draws none. */
  constructor({ load, tile, empty }) {
    Object.assign(this, { load, tile, empty });
  }

  /** From the top, as for a new query. */
  restart() {
    return this.#fetch(0, PAGE_SIZE);
  }

  /** As many as are shown now, so that an edit far down does not lose the user's place. */
  refresh() {
    return this.#fetch(0, Math.min(Math.max(this.#tiles.childElementCount, PAGE_SIZE), MAX_PAGE_SIZE));
  }

  async #fetch(offset, size) {
    const signal = this.#request();
    this.element.ariaBusy = "true";
    try {
      const items = await this.load({ offset, limit: size + 1 }, signal); // the extra one tells of more
      if (signal.aborted) return;
      const focused = [...this.#tiles.children].findIndex((tile) => tile.contains(document.activeElement));
      const kept = [...this.#tiles.children].slice(0, offset);
      fill(this.#tiles, kept, items.slice(0, size).map(this.tile));
      const more = items.length > size && button("Show more", () => this.#fetch(offset + size, PAGE_SIZE));
      fill(this.element, this.#tiles.childElementCount ? this.#tiles : this.empty(), more);
      this.#tiles.children[offset || focused]?.querySelector("button").focus({ preventScroll: true });
    } catch (error) {
      if (signal.aborted) return;
      fill(
        this.element,
        failure(error, () => this.restart()),
      );
    }
    this.element.ariaBusy = null;
  }
}

/** A picture that can be pressed, over its caption. */
export const tile = (name, picture, onclick, ...caption) =>
  h("li.tile", h("button", { type: "button", ariaLabel: name, title: name, onclick }, picture), caption);
