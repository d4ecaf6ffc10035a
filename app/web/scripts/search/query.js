// What is searched for: an uploaded or stored image, perhaps a region of it, and filters.

import * as api from "../api.js";
import { corners } from "../geometry.js";
import { latestOnly } from "../http.js";
import { BoxEditor } from "../ui/box-editor.js";
import { button, field, select } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { dropZone, pickButton } from "../ui/files.js";

const SETTLE_MILLISECONDS = 200; // a held arrow key makes one search, not thirty

export class Query {
  /** `{ name, file }` or `{ name, id }`, or null while the collection is only browsed. */
  source = null;
  #editor = null;
  #slot = h("div.stack");
  #request = latestOnly();
  #timer;

  constructor(labels, onChange) {
    this.onChange = onChange;
    this.label = select([["", "Any"], ...labels.map((label) => [label, label])], { onchange: onChange });
    this.where = h("input", { placeholder: "key:value", pattern: ".*:.*", title: "Write key:value." });
    this.where.onchange = () => this.where.reportValidity() && onChange();
    this.minScore = h("input", { type: "number", min: -1, max: 1, step: 0.05, onchange: onChange });
    const more = h("div.stack", field("Metadata", this.where), field("Minimum score", this.minScore));
    this.element = h(
      "aside.card.stack.query",
      h("h2", "Search by"),
      this.#slot,
      labels.length > 0 && field("Only images with", this.label),
      h("details", h("summary", "More filters"), more),
    );
    this.#showDropZone();
  }

  get filters() {
    return { label: this.label.value, where: this.where.validity.valid ? this.where.value : "" };
  }

  get parameters() {
    const [mark] = this.#editor.marks;
    const region = mark && corners(mark.box).join(",");
    return { ...this.filters, id: this.source.id, region, min_score: this.minScore.value };
  }

  async useFile([file]) {
    this.#use({ name: file.name, file }, await api.preview(file, this.#request()));
  }

  /** A match that is one object goes on as a search for that object. */
  useStored(image) {
    this.#request();
    this.#use({ name: image.id, id: image.id }, api.stored(image), image.box);
    scrollTo(0, 0); // where the best matches will be
  }

  clear() {
    this.source = null;
    this.#showDropZone();
    this.onChange();
  }

  #use(source, picture, box) {
    const changed = () => {
      [choose.hidden, whole.hidden] = [editor.marks.length > 0, editor.marks.length === 0];
      clearTimeout(this.#timer);
      this.#timer = setTimeout(this.onChange, SETTLE_MILLISECONDS);
    };
    const keepOnly = (mark) =>
      editor.marks.filter((each) => each !== mark).forEach((each) => editor.remove(each));
    const editor = new BoxEditor(picture, source.name, { onAdd: keepOnly, onChange: changed });
    const choose = button("Choose a region", () => editor.addCentral(), {
      symbol: "box",
      hidden: Boolean(box),
    });
    const whole = button("Whole image", () => keepOnly(null), { symbol: "image", hidden: !box });
    editor.marks = box ? [{ label: "", box }] : [];
    [this.source, this.#editor] = [source, editor];
    fill(
      this.#slot,
      h("div.light-table", editor.element),
      h("p.muted", "Drag a box around one object to find it in other images."),
      h(
        "div.row.apart",
        choose,
        whole,
        button("Clear", () => this.clear(), { look: "quiet" }),
      ),
    );
    this.onChange();
  }

  #showDropZone() {
    const pick = pickButton("Choose an image", (files) => this.useFile(files), { look: "primary" });
    fill(this.#slot, dropZone("Drop or paste an image", "Or pick one from the collection.", pick));
  }
}
