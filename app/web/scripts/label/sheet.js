// The dialog in which one picture gets its boxes, or one label as a whole.

import * as api from "../api.js";
import { UNSAVED } from "../navigation.js";
import { button, field, iconButton, toggle, whileBusy } from "../ui/controls.js";
import { askFirst, showModal } from "../ui/dialogs.js";
import { fill, h } from "../ui/dom.js";
import { notice } from "../ui/notices.js";
import { count } from "../ui/words.js";
import { Marking } from "./marking.js";

const ZOOM_STEP = 1.5;
const MAX_ZOOM = 8;
const SHORTCUTS = [
  ["Drag", "Draw a box; with Shift, also inside another"],
  ["N", "Add a box"],
  ["Tab", "Go to the next box"],
  ["Arrows", "Move it; with Shift, resize; with Alt, by one pixel"],
  ["Enter", "Type its label"],
  ["1 – 9", "Give it a known label"],
  ["Delete", "Remove it"],
  ["+ −", "Zoom"],
  ["Ctrl Z", "Undo"],
  ["Ctrl Enter", "Save"],
];

/**
 * `annotation` is `{ boxes, partial }` or `{ label }`, and `save` gets one back. If `save` throws, or resolves
 * to false, the dialog stays open with the work in it. `file()` gives the original image.
 * `others` are further ways out, as `{ text: action }`.
 * Resolves to "saved", to the text of another way out, or to "" if the user closed it.
 */
export function labelPicture({
  title,
  hint,
  picture,
  file,
  annotation,
  labels,
  selected,
  save,
  others = {},
}) {
  const marking = new Marking(picture, title, annotation.boxes ?? [], labels, update, findRest);
  const partial = toggle("Only some objects are boxed", { checked: annotation.partial, onchange: update });
  const whole = toggle("One label for the whole image", { checked: !annotation.boxes, onchange: update });
  const wholeLabel = h("input", {
    value: annotation.label ?? "",
    required: true,
    list: marking.suggestions.id,
  });
  const wholeField = field("Label", wholeLabel, "For a cut-out, a pack shot, or an image to classify.");
  const viewport = h("div.viewport.light-table", marking.editor.element);
  const trouble = h("div.grow");
  const saveButton = h("button.button.primary");

  const isWhole = () => whole.control.checked;
  const current = () =>
    isWhole()
      ? { label: wholeLabel.value }
      : { boxes: marking.editor.marks, partial: partial.control.checked };
  const untouched = JSON.stringify(current());

  function update() {
    marking.element.hidden = marking.element.disabled = viewport.inert = isWhole();
    wholeField.hidden = wholeLabel.disabled = !isWhole();
    partial.hidden = isWhole();
    const empty = partial.control.checked ? "Save as unlabelled" : "Save as background";
    saveButton.textContent = isWhole() || marking.editor.marks.length ? "Save" : empty;
  }

  async function findRest() {
    const { marks } = marking.editor;
    if (!marks.length || marks.some(({ label }) => !label)) {
      return fill(trouble, notice("hint", "First box and label a few of the objects. Five are plenty."));
    }
    try {
      const rest = (await api.find(await file(), marks)).slice(marks.length);
      marking.addAll(rest);
      fill(trouble, notice("hint", `Added ${count(rest.length, "box", "boxes")}. Check them, or undo.`));
    } catch (error) {
      fill(trouble, notice("error", error.message));
    }
  }

  let scale = 1;
  function zoom(factor) {
    scale = Math.min(Math.max(scale * factor, 1), MAX_ZOOM);
    const centreX = (viewport.scrollLeft + viewport.clientWidth / 2) / viewport.scrollWidth;
    const centreY = (viewport.scrollTop + viewport.clientHeight / 2) / viewport.scrollHeight;
    viewport.style.setProperty("--zoom", scale);
    viewport.scrollLeft = centreX * viewport.scrollWidth - viewport.clientWidth / 2;
    viewport.scrollTop = centreY * viewport.scrollHeight - viewport.clientHeight / 2;
  }

  async function finish(outcome, action) {
    try {
      if ((await action()) !== false) dialog.close(outcome);
    } catch (error) {
      fill(trouble, notice("error", error.message));
    }
  }

  async function leave() {
    const changed = JSON.stringify(current()) !== untouched;
    if (!changed || (await askFirst("Discard the changes?", "They have not been saved.", "Discard"))) {
      dialog.close();
    }
  }

  function onKey(event) {
    const withControl = event.ctrlKey || event.metaKey;
    if (event.key === "Escape") leave();
    else if (event.key === "Enter" && withControl) form.requestSubmit();
    else if (event.target.type === "text" || isWhole()) return;
    else if (["+", "=", "-"].includes(event.key) && !withControl) {
      zoom(event.key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP);
    } else if (!marking.press(event.key, withControl, viewport.contains(event.target))) return;
    event.preventDefault();
  }

  const form = h(
    "form",
    h(
      "header",
      h("div.grow", h("h2", title), h("p.muted", hint)),
      iconButton("minus", "Zoom out", () => zoom(1 / ZOOM_STEP)),
      iconButton("plus", "Zoom in", () => zoom(ZOOM_STEP)),
      iconButton("close", "Close", leave),
    ),
    viewport,
    h("aside.stack", whole, partial, wholeField, marking.element, marking.suggestions, shortcuts()),
    h(
      "footer",
      trouble,
      Object.entries(others).map(([text, action]) => button(text, () => finish(text, action))),
      saveButton,
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(saveButton, () => finish("saved", () => save(current())));
  };
  const dialog = h("dialog.sheet", { ariaLabel: title, onkeydown: onKey, ...UNSAVED }, form);
  dialog.oncancel = (event) => {
    event.preventDefault(); // a phone's back gesture
    leave();
  };

  update();
  const closed = showModal(dialog);
  if (isWhole()) wholeLabel.select();
  else marking.begin(selected);
  return closed;
}

function shortcuts() {
  const rows = SHORTCUTS.map(([keys, effect]) => [h("dt", h("kbd", keys)), h("dd", effect)]);
  return h("details.shortcuts", h("summary", "Mouse and keyboard"), h("dl", rows));
}
