// How a version did on held-out examples: in all, for each label, and at its worst.

import * as api from "../api.js";
import { latestOnly, nullOn } from "../http.js";
import { fill, h } from "../ui/dom.js";
import { tile } from "../ui/gallery.js";
import { notice, withCode } from "../ui/notices.js";
import { labelChip, thumbnail } from "../ui/pictures.js";
import { count, percent } from "../ui/words.js";
import { confusionMatrix } from "./confusion.js";

const MAX_MISTAKES = 12;
const MEASURES = [
  ["precision", "Precision", "of its finds are right"],
  ["recall", "Recall", "of the objects are found"],
  ["ap50", "AP50", "over all confidences"],
];

export class Scores {
  element = h("section.card.stack.scores");
  #request = latestOnly();

  constructor(model, onEdit) {
    Object.assign(this, { model, onEdit });
  }

  async show(info) {
    const signal = this.#request();
    this.element.hidden = !info;
    if (!info) return;
    const { version, preset, reason, evaluation } = info;
    const figure = ([key, name, meaning]) =>
      h(
        "div",
        h("b", percent(evaluation[key])),
        name,
        h("small", meaning),
        range(evaluation, key, "likely "),
      );
    fill(
      this.element,
      h(
        "header",
        h("h2", `Scores of version ${version}`),
        h("span.muted", `on ${count(evaluation.images, "held-out image")}`),
      ),
      evaluation.note && notice("hint", withCode(evaluation.note)),
      h("div.figures.large", MEASURES.map(figure)),
      countLine(evaluation),
      labelTable(evaluation.labels),
      h("p.muted", `Preset: ${preset}. `, withCode(reason)),
      confusionMatrix(evaluation),
    );
    const tiles = await this.#mistakes(evaluation.mistakes.slice(0, MAX_MISTAKES));
    if (tiles.length && !signal.aborted) this.element.append(h("h3", "Worst mistakes"), h("ul.tiles", tiles));
    const unboxed = await api.models.lookAlikes(`${this.model}@${version}`).catch(nullOn(404, 409));
    const photos = await this.#lookAlikes(unboxed ?? []);
    if (!photos.length || signal.aborted) return;
    const heading = unboxed[0].learned
      ? "What it taught itself"
      : "Look-alikes that it learned as background";
    this.element.append(h("h3", heading), h("ul.tiles", photos));
  }

  async #lookAlikes(unboxed) {
    const tiles = [...Map.groupBy(unboxed, ({ example }) => example)]
      .slice(0, MAX_MISTAKES)
      .map(async ([id, boxes]) => {
        const example = await api.examples.get(this.model, id).catch(nullOn(404));
        if (!example) return null;
        const caption = h("small", count(boxes.length, "look-alike"));
        return tile(
          `Review ${example.name}`,
          thumbnail(api.stored(example), boxes),
          () => this.onEdit(example),
          caption,
        );
      });
    return (await Promise.all(tiles)).filter(Boolean);
  }

  /** A mistake opens its example, since the label is often what is wrong. Deleted examples are left out. */
  async #mistakes(mistakes) {
    const load = ({ example }) => api.examples.get(this.model, example).catch(nullOn(404));
    const examples = await Promise.all(mistakes.map(load));
    return mistakes.flatMap((mistake, index) => {
      const example = examples[index];
      if (!example) return [];
      const crop =
        example.kind === "photo"
          ? thumbnail(api.stored(example), [{ box: mistake.box }], mistake.box)
          : thumbnail(api.stored(example, example.thumbnail_url));
      return tile(`Review ${example.name}`, crop, () => this.onEdit(example), h("small", describe(mistake)));
    });
  }
}

/** Where a score is likely to lie on many more such images. Versions of release 0.1.0 have no such range. */
function range(scores, key, prefix = "") {
  const interval = scores[`${key}_interval`];
  if (!interval) return null;
  const [low, high] = interval;
  const title = "The 95% confidence interval";
  return h("small.range", { title }, `${prefix}${Math.round(100 * low)}–${percent(high)}`);
}

function countLine({ count_error: error, count_bias: bias }) {
  if (error === null) return null;
  const leaning = `${percent(Math.abs(bias))} too ${bias < 0 ? "few" : "many"}`;
  return h("p.muted", `Counts are off by ${percent(error)}. In all, it counts ${leaning}.`);
}

function describe({ kind, actual, predicted }) {
  if (kind === "missed") return ["Missed ", h("b", actual)];
  return ["Took ", kind === "confused" ? h("b", actual) : "nothing", " for ", h("b", predicted)];
}

function labelTable(labels) {
  const cell = (scores, key) =>
    h("td", h("span.bar", { "--share": scores[key] ?? 0 }), percent(scores[key]), range(scores, key));
  const row = ([label, scores]) =>
    h(
      "tr",
      h("th", { scope: "row" }, labelChip(label)),
      MEASURES.map(([key]) => cell(scores, key)),
      h("td", scores.objects),
    );
  const headings = ["Label", ...MEASURES.map(([, name]) => name), "Objects"].map((name) => h("th", name));
  return h("table", h("thead", h("tr", headings)), h("tbody", Object.entries(labels).map(row)));
}
