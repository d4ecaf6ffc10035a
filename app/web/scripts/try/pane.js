// One model's answer: the picture with its boxes, and beside it the list, the slider and the timing.

import * as api from "../api.js";
import { latestOnly } from "../http.js";
import { button, field, select } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { failure, notice, withCode } from "../ui/notices.js";
import { labelChip, place, stage, thinTags } from "../ui/pictures.js";
import { count, duration, percent } from "../ui/words.js";
import { correct } from "./correction.js";
import { curlCommand, curlPanel } from "./curl.js";

const MAX_LISTED = 100;
const WAITING_MILLISECONDS = 400; // a quicker answer replaces the last one with no flicker
const ATTENTION_LEGEND =
  "Bright is salient. The maps' peaks are the maxima; near ones merge into centroids; " +
  "each centroid gives a window, and only windows are named.";

// Compared models take turns, or each would slow the other and spoil its timing.
let turn = Promise.resolve();
const inTurn = (work) => (turn = turn.then(work, work));

export class Pane {
  #table = h("div.light-table");
  #findings = h("div.card.findings");
  #level = h("output");
  #purpose = h("span");
  #curl = curlPanel();
  #request = latestOnly();
  #answer = null;
  #minimum; // the model's exact threshold, which the slider would round, until the slider is moved

  /** `onChoose(name)` must show something, when the user chooses another model. */
  constructor(models, name, onChoose = () => this.show(this.subject, this.attending)) {
    this.models = models;
    this.chooser = select(models.flatMap(versionChoices), { value: name });
    this.chooser.onchange = () => {
      this.#introduceModel();
      onChoose(this.model.name);
    };
    this.slider = h("input", { type: "range", min: 0, max: 1, step: 0.01 });
    this.slider.oninput = () => {
      this.#minimum = this.slider.valueAsNumber;
      this.#draw();
    };
    const confidence = field("Minimum confidence", this.slider);
    confidence.firstChild.append(this.#level);
    const settings = h("div.card.settings", field("Model", this.chooser, this.#purpose), confidence);
    this.element = h("article.pane", settings, this.#table, this.#findings);
    this.#introduceModel();
  }

  get model() {
    return this.models.find(({ name }) => name === this.chooser.value.split("@")[0]);
  }

  /** Asks once for every detection, so that the slider needs no further request. */
  async show(subject, attending) {
    Object.assign(this, { subject, attending });
    const [signal, model] = [this.#request(), this.chooser.value];
    this.#answer = null;
    this.element.ariaBusy = "true";
    let waiting;
    try {
      const picture = await subject.picture; // first, or its decoding would be part of the timing
      const shown = stage(picture, subject.file.name);
      waiting = setTimeout(() => signal.aborted || this.#showWaiting(shown), WAITING_MILLISECONDS);
      const result = await inTurn(() => api.detect(subject.file, { model, min_confidence: 0 }, signal));
      const maps = attending && (await inTurn(() => api.attention(subject.file, model, signal)));
      if (signal.aborted) return;
      this.#answer = { picture, result, stage: shown };
      fill(this.#table, maps ? attentionFigure(maps) : this.#answer.stage);
    } catch (error) {
      if (signal.aborted) return;
      fill(this.#table, failure(error));
    } finally {
      clearTimeout(waiting);
    }
    this.#draw();
    this.element.ariaBusy = null;
  }

  /** The new picture without the old answer, as while weights are downloaded. */
  #showWaiting(stage) {
    fill(this.#table, stage);
    this.#draw("Looking…");
  }

  #introduceModel() {
    fill(this.#purpose, withCode(this.model.description));
    const number = Number(this.chooser.value.split("@")[1] ?? this.model.version);
    const { threshold } = this.model.versions.find(({ version }) => version === number);
    this.slider.value = this.#minimum = threshold;
  }

  #draw(instead = "No result.") {
    const minimum = this.#minimum;
    this.#level.value = percent(minimum);
    this.slider.style.setProperty("--share", minimum);
    if (!this.#answer) return fill(this.#findings, h("p.muted", instead));

    const { picture, result, stage } = this.#answer;
    const found = result.detections.filter(({ confidence }) => confidence >= minimum);
    const frames = found.map((detection) => place(frame(detection), detection, picture));
    const teach = (selected) => correct(this.model, this.subject.file, picture, found, selected);
    const rows = found
      .slice(0, MAX_LISTED)
      .map((each, index) => row(each, frames[index], () => teach(index)));
    thinTags(stage, frames.length);
    fill(stage, stage.firstChild, frames);
    fill(
      this.#findings,
      summary(found, result),
      result.warnings.map((warning) => notice("hint", withCode(warning))),
      found.length ? h("ul.found", rows) : nothingFound(this.model),
      found.length > MAX_LISTED && h("p.muted", `And ${found.length - MAX_LISTED} more, all on the picture.`),
      h(
        "div.actions",
        button("Missed one", () => teach(), { symbol: "box" }),
        this.#curl.button,
      ),
      this.#curl.code,
    );
    this.#curl.show(
      curlCommand(this.subject.file.name, { model: this.chooser.value, min_confidence: minimum }),
    );
  }
}

function versionChoices({ name, version: serving, versions }) {
  const others = versions.filter(({ version }) => version !== serving);
  return [
    [name, name],
    ...others.map(({ version }) => [`${name}@${version}`, `${name}, version ${version}`]),
  ];
}

const frame = ({ label, confidence }) =>
  h("div.frame", h("span.tag", label, " ", h("i", percent(confidence))));

function summary(found, { image, milliseconds }) {
  const figure = (value, caption) => h("div", h("b", value), h("small", caption));
  return h(
    "div.figures",
    { role: "status" },
    figure(count(found.length, "object"), `in ${image.width} × ${image.height}`),
    milliseconds >= 0 && figure(duration(milliseconds), "on the server"),
  );
}

/** Pointing at a row, or focusing it, dims all of the picture but its box. */
function row({ label, confidence }, frame, onWrong) {
  const light = () => frame.classList.add("spotlit");
  const dim = () => frame.classList.remove("spotlit");
  const wrong = button("Wrong?", onWrong, {
    look: "small",
    ariaLabel: `Wrong? ${label}`,
    onfocus: light,
    onblur: dim,
  });
  return h(
    "li",
    { onpointerenter: light, onpointerleave: dim },
    labelChip(label),
    h("span.number", percent(confidence)),
    wrong,
  );
}

function nothingFound({ labels }) {
  const known = `${labels.slice(0, 12).join(", ")}${labels.length > 12 ? " and more" : ""}`;
  const teach = h("a", { href: "#/teach" }, "teach it your own objects");
  return h("p.muted", `This model knows ${known}. Lower the confidence, or `, teach, ".");
}

const attentionFigure = (src) =>
  h(
    "figure.attention",
    h("img", { src, alt: "How attention saw the image" }),
    h("figcaption", ATTENTION_LEGEND),
  );
