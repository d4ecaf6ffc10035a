// Renaming, merging and removing a label in all examples.

import * as api from "../api.js";
import { button, field } from "../ui/controls.js";
import { ask, askFirst } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";

const MERGING = "Another label's name merges the two, for good. Train again to serve the change.";
const REMOVING = "Its boxes, cut-outs and pack shots go for good. Train again to serve the change.";

export function labelActions(model, label, onChange) {
  const change = (to) => api.models.relabel(model, { [label]: to }).then(onChange);
  const rename = () =>
    ask({
      title: `Rename ${label}`,
      action: "Rename",
      content: field("New name", h("input", { name: "to", value: label, required: true }), MERGING),
      submit: ({ to }) => change(to),
    });
  const remove = () => askFirst(`Remove ${label}?`, REMOVING, "Remove", () => change(null));
  return [
    button("Rename the label", rename, { look: "small" }),
    button("Remove the label", remove, { look: "small" }),
  ];
}
