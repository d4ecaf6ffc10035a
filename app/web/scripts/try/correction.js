// A wrong or missing detection, put right and kept as an example.

import * as api from "../api.js";
import { labelPicture } from "../label/sheet.js";
import { nameField } from "../ui/controls.js";
import { ask } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/notices.js";

/** `wrong` is the index of a wrong detection, if it is not a missed object that the user reports. */
export async function correct(model, file, picture, detections, wrong) {
  const task =
    wrong === undefined ? "Draw a box around what it missed." : "Relabel, move or remove the wrong box.";
  async function keep(name, annotation) {
    await api.examples.add(name, file, annotation);
    toast([
      "Saved as an example. ",
      h("a", { href: `#/teach/${name}` }, `Train ${name}`),
      " to learn from it.",
    ]);
  }
  await labelPicture({
    title: file.name,
    hint: `${task} Whatever has no box is taught as background.`,
    picture,
    file: () => file,
    annotation: { boxes: detections },
    labels: model.labels,
    selected: wrong,
    save: (annotation) =>
      model.pretrained ? askForModel(model, (name) => keep(name, annotation)) : keep(model.name, annotation),
  });
}

async function askForModel(pretrained, keep) {
  const models = await api.models.list();
  const named = (wanted) => models.filter((model) => model.pretrained === wanted).map(({ name }) => name);
  const name = nameField("my-model", named(true));
  name.control.setAttribute("list", "own-models");
  return ask({
    title: "Which model should learn this?",
    action: "Save the example",
    content: [
      h("p.muted", `${pretrained.name} is pretrained and cannot change. Name one of your own, old or new.`),
      name,
      h(
        "datalist",
        { id: "own-models" },
        named(false).map((value) => h("option", { value })),
      ),
    ],
    submit: ({ name }) => keep(name),
  });
}
