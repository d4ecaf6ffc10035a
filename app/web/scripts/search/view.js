// Search: one collection, the ways to fill it, and the images in it that are most like a query.

import * as api from "../api.js";
import { navigate } from "../navigation.js";
import { Activity } from "../ui/activity.js";
import { button, field, nameField, select, shelf } from "../ui/controls.js";
import { ask, askFirst } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { acceptDrops, acceptPastes, pickButton } from "../ui/files.js";
import { welcome } from "../ui/welcome.js";
import { count } from "../ui/words.js";
import { addFiles } from "./filling.js";
import { Query } from "./query.js";
import { Results } from "./results.js";

const STEPS = [
  ["Fill it", "Drop images, a folder or a zip into a collection. Nothing needs a label."],
  ["Ask with a picture", "Search by a whole image, or drag a box around one object in it."],
  ["Follow the trail", "Matches come with their boxes, and each is the next query in one click."],
];
const DESCRIPTORS = [
  ["deep", "deep: the best matches; downloads weights once"],
  ["htm", "htm: the quickest, with no download"],
];

export async function searchView(asked, signal) {
  const [collections, models] = await Promise.all([api.collections.list(), api.models.list()]);
  const names = collections.map(({ name }) => name);
  const create = () => newCollection(names, models);
  if (!names.length) return welcome("Find images by what is in them", STEPS, "New collection", create);

  const { name, descriptor, model } = asked ? await api.collections.get(asked) : collections[0];
  const facts = h("p.muted");

  async function refresh() {
    const { images } = await api.collections.get(name);
    facts.textContent = `${count(images, "image")} · ${descriptor}${model ? ` · labelled by ${model}` : ""}`;
    await results.refresh();
  }

  const activity = new Activity(signal, refresh);
  const add = (files) => addFiles(name, files, activity).finally(refresh);
  const labels = models.find((each) => each.name === model)?.labels ?? [];
  const query = new Query(labels, () => results.restart());
  const results = new Results(name, query, add, refresh);
  await Promise.all([refresh(), activity.resume(name, ["index", "relabel"])]);

  acceptPastes((files) => query.useFile(files), signal);
  return h(
    "section.view",
    shelf("search", names, name, button("New collection", create, { look: "quiet", symbol: "plus" })),
    h(
      "header.heading",
      h("div", h("h1", name), facts),
      h(
        "div.row",
        button("Delete", () => deleteCollection(name), { look: "quiet", symbol: "trash" }),
        pickButton("Add images", add, { many: true }),
      ),
    ),
    activity.element,
    h(
      "div.columns.aside-first",
      acceptDrops(query.element, (files) => query.useFile(files)),
      acceptDrops(results.element, add),
    ),
  );
}

function newCollection(taken, models) {
  const trained = models.filter(({ version }) => version).map(({ name }) => [name, name]);
  return ask({
    title: "New collection",
    action: "Create",
    content: [
      nameField("photos", taken),
      field("Descriptor", select(DESCRIPTORS, { name: "descriptor" })),
      field("Model", select([["", "None"], ...trained], { name: "model" }), "Its labels become filters."),
    ],
    async submit({ name, descriptor, model }) {
      await api.collections.create(name, { descriptor, model: model || null });
      navigate(`#/search/${name}`);
    },
  });
}

const deleteCollection = (name) =>
  askFirst(`Delete ${name}?`, "All its images go too, for good.", "Delete", async () => {
    await api.collections.remove(name);
    navigate("#/search");
  });
