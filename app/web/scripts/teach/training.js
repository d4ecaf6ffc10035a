// Starting a training.

import * as api from "../api.js";
import { button, field, select, toggle } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/words.js";

const WHOLE_IMAGES = [
  ["", "Told by their shapes"],
  ["true", "Tight crops of objects to find"],
  ["false", "Scenes to classify"],
];

export class Training {
  #note = h("p.muted");
  #preset;
  #seed = h("input", { type: "number", min: 0, value: 0 });
  #crops = select(WHOLE_IMAGES);
  #fresh = toggle("Start from nothing");
  #start = button("Train", () => this.#train(), { look: "primary" });

  constructor(activity, presets) {
    this.#preset = select(Object.entries(presets).map(([name, line]) => [name, `${name}: ${line}`]));
    this.activity = activity;
    const crops = field("Images with one label are", this.#crops);
    const options = h(
      "div.stack",
      field("Preset", this.#preset),
      crops,
      field("Seed", this.#seed),
      this.#fresh,
    );
    const advanced = h("details", h("summary", "Advanced"), options);
    this.element = h("section.card.stack", h("h2", "Training"), this.#note, this.#start, advanced);
  }

  show({ name, examples, version }) {
    this.name = name;
    this.#start.disabled = !examples;
    const until = version ? ` Version ${version} serves until the new one is ready.` : "";
    this.#note.textContent = examples
      ? `Learns from ${count(examples, "example")}.${until}`
      : "Add examples first.";
  }

  async #train() {
    const [preset, seed, fresh] = [this.#preset.value, this.#seed.value, this.#fresh.control.checked];
    const job = await api.models.train(this.name, { preset, seed, fresh, crops: this.#crops.value });
    const followed = this.activity.follow(job);
    this.activity.element.scrollIntoView({ block: "nearest" });
    await followed;
  }
}
