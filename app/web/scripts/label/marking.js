// The boxes of one picture, both on it and as a list in which they are labelled.

import { BoxEditor } from "../ui/box-editor.js";
import { button, iconButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { colourOf, labelChip } from "../ui/pictures.js";

const QUICK_LABELS = 9; // one for each digit key

export class Marking {
  suggestions = h("datalist", { id: "known-labels" });
  #list = h("ul.marks");
  #palette = h("div.palette");
  #rows = new Map();
  #history = [];
  #lastLabel = "";
  #offered = "";

  /** `findRest` is the action of the button of that name. */
  constructor(picture, name, boxes, labels, onChange, findRest) {
    Object.assign(this, { labels, onChange });
    this.editor = new BoxEditor(picture, name, {
      onAdd: (mark) => this.#added(mark),
      onChange: () => this.#changed(),
      onSelect: (mark) => this.#highlight(mark),
    });
    this.element = h(
      "fieldset.stack",
      h(
        "div.row",
        button("Add a box", () => this.editor.addCentral(), { symbol: "box" }),
        button("Undo", () => this.#undo(), { look: "quiet", symbol: "undo" }),
      ),
      button("Find the rest", findRest, { symbol: "search" }),
      this.#palette,
      this.#list,
    );
    this.editor.marks = boxes.map(({ label, box }) => ({ label, box }));
    this.#history.push(JSON.stringify(this.editor.marks));
    this.#draw();
  }

  /** Puts the focus on the box with this index, or else on the picture. */
  begin(index) {
    const mark = this.editor.marks[index];
    if (mark) this.editor.focus(mark);
    else this.editor.element.focus();
  }

  /** As one step, which one Undo takes back. */
  addAll(boxes) {
    this.editor.marks = [...this.editor.marks, ...boxes.map(({ label, box }) => ({ label, box }))];
    this.#changed();
  }

  /** Returns whether the key meant something here. */
  press(key, withControl, onPicture) {
    const { selected } = this.editor;
    const quick = /^[1-9]$/.test(key) && this.#known()[key - 1];
    if (withControl && key === "z") this.#undo();
    else if (withControl) return false;
    else if (key.toLowerCase() === "n") this.editor.addCentral();
    else if (quick) this.#choose(quick);
    else if (key === "Enter" && onPicture && selected) this.#type(selected);
    else return false;
    return true;
  }

  /** The model's labels, then new ones in the order of their boxes, so that each keeps its digit. */
  #known() {
    return [...new Set([...this.labels, ...this.editor.marks.map((mark) => mark.label)])].filter(Boolean);
  }

  /** A new box takes the label of the one before, since objects tend to come in kinds. */
  #added(mark) {
    mark.label = this.#lastLabel;
    this.#draw();
    if (!mark.label) this.#type(mark);
  }

  #choose(label) {
    const { selected } = this.editor;
    this.#lastLabel = label;
    if (selected) selected.label = label;
    this.begin(this.editor.marks.indexOf(selected));
    this.#changed();
  }

  #type(mark) {
    const input = this.#rows.get(mark).querySelector("input");
    input.focus();
    input.select();
  }

  #changed() {
    const now = JSON.stringify(this.editor.marks);
    if (now !== this.#history.at(-1)) this.#history.push(now);
    this.#draw();
    this.onChange();
  }

  #undo() {
    if (this.#history.length === 1) return;
    this.#history.pop();
    this.editor.marks = JSON.parse(this.#history.at(-1));
    this.editor.element.focus({ preventScroll: true });
    this.#changed();
  }

  /** Only what has changed is touched: a row may hold the focus, and there may be hundreds. */
  #draw() {
    const marks = new Set(this.editor.marks);
    for (const [mark, row] of this.#rows) {
      if (!marks.has(mark) && this.#rows.delete(mark)) row.remove();
    }
    for (const mark of marks) {
      if (!this.#rows.has(mark)) this.#rows.set(mark, this.#list.appendChild(this.#row(mark)));
      const row = this.#rows.get(mark);
      if (row.dataset.label === mark.label) continue;
      row.dataset.label = row.querySelector("input").value = mark.label;
      row.style.setProperty("--colour", colourOf(mark.label));
      this.editor.redraw(mark);
    }
    this.#highlight(this.editor.selected);
    this.#offer(this.#known());
  }

  #offer(labels) {
    const offered = JSON.stringify([labels, this.#lastLabel]);
    if (offered === this.#offered) return;
    this.#offered = offered;
    const suggestions = labels.map((value) => h("option", { value }));
    const buttons = labels.slice(0, QUICK_LABELS).map((label, index) => this.#quickLabel(label, index + 1));
    fill(this.suggestions, suggestions);
    fill(this.#palette, buttons);
  }

  #row(mark) {
    const input = h("input", {
      ariaLabel: "Label",
      placeholder: "What is it?",
      required: true,
      autocomplete: "off",
      list: this.suggestions.id,
      onfocus: () => this.editor.select(mark),
      oninput: () => (mark.label = input.value),
      onchange: () => {
        this.#lastLabel = mark.label;
        this.#changed();
      },
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
        event.preventDefault(); // Enter ends the label, not the whole picture
        this.editor.focus(mark);
      },
    });
    return h(
      "li",
      input,
      iconButton("trash", "Remove this box", () => this.editor.remove(mark)),
    );
  }

  #quickLabel(label, digit) {
    return h(
      "button.pill",
      {
        type: "button",
        ariaPressed: label === this.#lastLabel,
        onpointerdown: (event) => event.preventDefault(), // a label that lost the focus would redraw this button
        onclick: () => this.#choose(label),
      },
      labelChip(label),
      h("kbd", digit),
    );
  }

  #highlight(selected) {
    for (const [mark, row] of this.#rows) row.classList.toggle("selected", mark === selected);
    this.#rows.get(selected)?.scrollIntoView({ block: "nearest" });
  }
}
