// A model's versions: which one serves, and whose scores are shown.

import * as api from "../api.js";
import { button, iconButton } from "../ui/controls.js";
import { askFirst } from "../ui/dialogs.js";
import { fill, h } from "../ui/dom.js";
import { download } from "../ui/files.js";
import { moment, percent } from "../ui/words.js";

export class Versions {
  #list = h("ul.versions");
  element = h("section.card.stack", h("h2", "Versions"), this.#list);

  /** `onLook(version)` shows a version's scores; a model that was never trained has no version. */
  constructor(onLook, onChange) {
    Object.assign(this, { onLook, onChange });
  }

  show(model) {
    const newestFirst = model.versions.toSorted((a, b) => b.version - a.version);
    this.element.hidden = !newestFirst.length;
    fill(
      this.#list,
      newestFirst.map((info) => this.#row(model, info)),
    );
    this.onLook(newestFirst.find(({ version }) => version === model.version));
  }

  #row({ name, version: serving }, info) {
    const { version, preset, evaluation, created_at } = info;
    const facts = `${preset} · AP ${percent(evaluation.ap50)} · ${moment(created_at)}`;
    const radio = h("input", { type: "radio", name: "version", checked: version === serving });
    radio.onchange = () => this.onLook(info);

    const serve = () => api.models.serve(name, version).then(this.onChange);
    const save = async () =>
      download(await api.models.file(name, version), `${name}-v${version}.safetensors`);
    const remove = () =>
      askFirst(`Delete version ${version}?`, "The examples stay.", "Delete", () =>
        api.models.removeVersion(name, version).then(this.onChange),
      );
    return h(
      "li",
      h("label", radio, h("b", `Version ${version}`), h("small", facts)),
      h(
        "div.row",
        version === serving
          ? h("span.badge", "Serving")
          : button("Serve", serve, { look: "small", ariaLabel: `Serve version ${version}` }),
        iconButton("download", `Download version ${version}`, save),
        version !== serving && iconButton("trash", `Delete version ${version}`, remove),
      ),
    );
  }
}
