// Teach: one of the user's models, with its examples, training, scores and versions.

import * as api from "../api.js";
import { nullOn } from "../http.js";
import { navigate } from "../navigation.js";
import { Activity } from "../ui/activity.js";
import { button, field, nameField, select, shelf } from "../ui/controls.js";
import { ask, askFirst } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { acceptDrops, acceptPastes, download } from "../ui/files.js";
import { welcome } from "../ui/welcome.js";
import { Examples } from "./examples.js";
import { Intake } from "./intake.js";
import { Scores } from "./scores.js";
import { Training } from "./training.js";
import { Versions } from "./versions.js";

const STEPS = [
  ["Show it", "Drop about ten photos of each object, or a zip that is labelled already."],
  ["Box them", "Draw a box around each object. Once trained, the model proposes the boxes."],
  ["Train", "It learns on this machine's CPU, scores itself, and serves at once."],
];

const EXPORTS = [
  ["coco", "COCO"],
  ["yolo", "YOLO"],
  ["voc", "Pascal VOC"],
];

export async function teachView(asked, signal) {
  const [models, { presets }] = await Promise.all([api.models.list(), api.models.choices()]);
  const own = models.filter((model) => !model.pretrained).map((model) => model.name);
  const name = asked || own[0];
  const create = () => newModel(models.map((model) => model.name));
  if (!name) return welcome("Teach it your own objects", STEPS, "New model", create);
  if (models.some((model) => model.pretrained && model.name === name)) {
    return welcome(`${name} is pretrained. Teach your own`, STEPS, "New model", create);
  }

  /** Every part shows the model as the server has it now. */
  async function refresh() {
    const model = (await api.models.get(name).catch(nullOn(404))) ?? unborn(name);
    tryLink.hidden = !model.version;
    exportButton.hidden = !model.examples;
    deleteButton.hidden = Boolean(model.unborn);
    for (const part of [intake, training, versions]) part.show(model);
    await examples.show(model);
  }

  const activity = new Activity(signal, refresh);
  const examples = new Examples(refresh);
  const intake = new Intake(activity, examples, refresh);
  const training = new Training(activity, presets);
  const scores = new Scores(name, (example) => examples.edit(example));
  const versions = new Versions((version) => scores.show(version), refresh);
  const tryLink = h("a.button", { href: `#/try/${name}` }, "Try it");
  const exportButton = button("Export", () => exportExamples(name), { look: "quiet", symbol: "download" });
  const deleteButton = button("Delete", () => deleteModel(name), { look: "quiet", symbol: "trash" });
  await Promise.all([refresh(), activity.resume(name, ["train", "import"])]);

  const receive = (files) => intake.receive(files);
  acceptPastes(receive, signal);
  const view = h(
    "section.view",
    shelf(
      "teach",
      [...new Set([...own, name])],
      name,
      button("New model", create, { look: "quiet", symbol: "plus" }),
    ),
    h("header.heading", h("h1", name), h("div.row", exportButton, deleteButton, tryLink)),
    activity.element,
    h(
      "div.columns",
      h("div.stack", intake.element, scores.element, examples.element),
      h("aside.stack", training.element, versions.element),
    ),
  );
  return acceptDrops(view, receive);
}

/** The server makes a model with its first example. Until then it is only a name in the address. */
const unborn = (name) => ({ name, version: null, labels: [], examples: 0, versions: [], unborn: true });

const newModel = (taken) =>
  ask({
    title: "New model",
    action: "Create",
    content: nameField("tools", taken),
    submit: ({ name }) => navigate(`#/teach/${name}`),
  });

const exportExamples = (name) =>
  ask({
    title: "Export the examples",
    action: "Download",
    content: field("Format", select(EXPORTS, { name: "format" }), "Only COCO imports again without loss."),
    submit: async ({ format }) =>
      download(await api.examples.exportZip(name, format), `${name}-examples.zip`),
  });

const deleteModel = (name) =>
  askFirst(`Delete ${name}?`, "Its examples and all its versions go too, for good.", "Delete", async () => {
    await api.models.remove(name);
    navigate("#/teach");
  });
