// Starting a training.

import * as api from "../api.js";
import { button, field, select } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/words.js";

const PRESETS = [
  ["auto", "auto: the best for these examples"],
  ["fast", "fast: small, with no download"],
  ["deep", "deep: adds pretrained networks"],
  ["paper", "paper: the 2018 paper's system"],
];

export class Training {
  #note = h("p.muted");
  #preset = select(PRESETS);
  #seed = h("input", { type: "number", min: 0, value: 0 });
  #start = button("Train", () => this.#train(), { look: "primary" });

  constructor(activity) {
    this.activity = activity;
    const options = h("div.stack", field("Preset", this.#preset), field("Seed", this.#seed));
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
    const job = await api.models.train(this.name, { preset: this.#preset.value, seed: this.#seed.value });
    const followed = this.activity.follow(job);
    this.activity.element.scrollIntoView({ block: "nearest" });
    await followed;
  }
}
