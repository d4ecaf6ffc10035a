// Drawing, moving and resizing boxes on a picture, by pointer or by keys.

import { between, central, moved, stretched } from "../geometry.js";
import { h } from "./dom.js";
import { place, stage, thinTags } from "./pictures.js";

const CORNERS = ["nw", "ne", "sw", "se"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP = 0.01; // of the picture's longer side
const NEW_BOX_SHARE = 0.3;
const SLACK = 4; // screen pixels that a pointer may slip in a click

/**
 * Its marks are `{ label, box }` objects, which it changes in place. It calls `onAdd(mark)` for a new one,
 * `onChange()` after each finished edit, and `onSelect(mark or null)`.
 */
export class BoxEditor {
  selected = null;
  #frames = new Map();

  constructor(picture, name, { onAdd, onChange, onSelect = () => {} }) {
    Object.assign(this, { picture, onAdd, onChange, onSelect });
    this.element = stage(picture, name);
    this.element.classList.add("editable");
    this.element.tabIndex = -1;
    this.element.onpointerdown = (event) => this.#press(event);
  }

  get marks() {
    return [...this.#frames.keys()];
  }

  set marks(marks) {
    for (const mark of this.marks) this.#drop(mark);
    for (const mark of marks) this.#put(mark);
  }

  /** For those who cannot drag: a box in the middle, to be moved with the arrow keys. */
  addCentral() {
    this.#finish(this.#put({ label: "", box: central(this.picture, NEW_BOX_SHARE) }));
  }

  remove(mark) {
    this.#drop(mark);
    this.element.focus({ preventScroll: true });
    this.onChange();
  }

  select(mark) {
    this.#frames.get(this.selected)?.classList.remove("selected");
    this.#frames.get(mark)?.classList.add("selected");
    this.selected = mark;
    this.onSelect(mark);
  }

  focus(mark) {
    this.#frames.get(mark).focus();
  }

  redraw(mark) {
    const frame = this.#frames.get(mark);
    if (!frame) return;
    place(frame, mark, this.picture);
    frame.firstChild.textContent = mark.label;
    frame.ariaLabel = `${mark.label || "Box"} at ${Math.round(mark.box.x_min)}, ${Math.round(mark.box.y_min)}`;
  }

  #put(mark) {
    const handles = CORNERS.map((corner) => h("span.handle", { "data-corner": corner }));
    const frame = h("div.frame", { tabIndex: 0, role: "group" }, h("span.tag"), handles);
    frame.onfocus = () => this.select(mark);
    frame.onkeydown = (event) => this.#type(event, mark);
    frame.onpointerdown = (event) => event.shiftKey || this.#press(event, mark);
    this.#frames.set(mark, frame);
    this.element.append(frame);
    thinTags(this.element, this.#frames.size);
    this.redraw(mark);
    return mark;
  }

  #drop(mark) {
    const frame = this.#frames.get(mark);
    this.#frames.delete(mark);
    frame.remove();
    thinTags(this.element, this.#frames.size);
    if (mark === this.selected) this.select(null);
  }

  #finish(mark) {
    this.focus(mark);
    this.onAdd(mark);
    this.onChange();
  }

  /** A drag moves or resizes the mark under the pointer, or else draws a new one. */
  #press(start, held = null) {
    if (start.button !== 0 || !start.isPrimary) return;
    start.preventDefault();
    start.stopPropagation();
    (this.#frames.get(held) ?? this.element).focus({ preventScroll: true });
    this.select(held);

    const origin = this.#pixelAt(start);
    const before = held?.box;
    const { corner } = start.target.dataset;
    let dragged = null;
    this.element.setPointerCapture(start.pointerId);
    this.element.onpointermove = (event) => {
      if (event.pointerId !== start.pointerId) return;
      if (!dragged && Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < SLACK)
        return;
      const point = this.#pixelAt(event);
      const [dx, dy] = [point[0] - origin[0], point[1] - origin[1]];
      const drawn = between(origin, point, this.picture);
      dragged ??= held ?? this.#put({ label: "", box: drawn });
      if (!held) dragged.box = drawn;
      else if (corner) dragged.box = stretched(before, corner, dx, dy, this.picture);
      else dragged.box = moved(before, dx, dy, this.picture);
      this.redraw(dragged);
    };
    this.element.onlostpointercapture = (event) => {
      if (event.target !== this.element) return; // a touched child hands its capture over
      this.element.onpointermove = null;
      if (dragged && held) this.onChange();
      else if (dragged) this.#finish(dragged);
    };
  }

  #type(event, mark) {
    if (event.key === "Delete" || event.key === "Backspace") return this.remove(mark);
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const { width, height } = this.picture;
    const step = event.altKey ? 1 : Math.ceil(KEY_STEP * Math.max(width, height));
    const [dx, dy] = ARROWS[event.key].map((sign) => sign * step);
    mark.box = event.shiftKey
      ? stretched(mark.box, "se", dx, dy, this.picture)
      : moved(mark.box, dx, dy, this.picture);
    this.redraw(mark);
    this.onChange();
  }

  #pixelAt({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [
      ((clientX - left) / width) * this.picture.width,
      ((clientY - top) / height) * this.picture.height,
    ];
  }
}
