// New examples. A zip is imported; photos wait in a queue and are labelled one after another.

import * as api from "../api.js";
import { labelPicture } from "../label/sheet.js";
import { UNSAVED } from "../navigation.js";
import { button, toggle, whileBusy } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { dropZone, isArchive, pickButton } from "../ui/files.js";
import { notice, skippedList } from "../ui/notices.js";
import { count } from "../ui/words.js";

const FORMATS =
  "A zip may hold a folder per class, or COCO, Pascal VOC, YOLO, CVAT, Label Studio, LabelMe, VIA, " +
  "CreateML, KITTI or CSV labels.";

const DRAW = "Draw a box around every object. Whatever has no box is taught as background.";
const MARK = "Box about five objects of each kind. Training finds the rest.";
const NOT_IMAGES = "Some files are not images. To import label files, zip them with their images.";

/** Each model's photos that have no boxes yet. They outlive the view, though not the tab. */
const queues = new Map();

export class Intake {
  #reminder = h("div");
  #partial = toggle("I box only a few objects in each photo");

  constructor(activity, examples, onAdded) {
    Object.assign(this, { activity, examples, onAdded });
    const pick = pickButton("Choose files", (files) => this.receive(files), { many: true });
    this.element = h(
      "div.stack",
      dropZone("Drop photos or a zip", FORMATS, pick),
      this.#partial,
      this.#reminder,
    );
  }

  get #isPartial() {
    return this.#partial.control.checked;
  }

  get #queue() {
    if (!queues.has(this.model.name)) queues.set(this.model.name, []);
    return queues.get(this.model.name);
  }

  show(model) {
    this.model = model;
    const { length } = this.#queue;
    const resume = button("Label them", () => this.#labelQueue(), { look: "small" });
    const text = h("span.grow", `${count(length, "photo is", "photos are")} waiting for labels.`);
    fill(this.#reminder, length > 0 && notice("hint", h("div.row", UNSAVED, text, resume)));
  }

  async receive(files) {
    for (const zip of files.filter(isArchive)) {
      const query = { partial: this.#isPartial };
      this.activity.importZip(zip, (upload) => api.examples.importZip(this.model.name, { ...upload, query }));
    }
    const photos = files.filter((file) => !isArchive(file));
    this.#queue.push(...photos);
    if (photos.length) await this.#labelQueue();
  }

  #labelQueue() {
    const session = { seen: 0, skipped: [], labels: new Set(this.examples.labels), wholeLabel: undefined };
    return whileBusy(this.element, () =>
      this.#labelEach(this.#queue, session).finally(() => this.#end(session)),
    );
  }

  async #labelEach(queue, session) {
    let next;
    while (queue.length) {
      const { error, ...prepared } = await (next ?? this.#prepare(queue[0]));
      next = queue[1] && this.#prepare(queue[1]); // while the user works on this one
      if (error?.blamesFile) session.skipped.push({ file: queue[0].name, reason: error.message });
      else if (error) throw error;
      else if (!(await this.#label(queue[0], prepared, session))) return;
      queue.shift();
      session.seen += 1;
    }
  }

  async #end({ skipped }) {
    if (skipped.length) this.activity.say("error", NOT_IMAGES, skippedList(skipped));
    await this.onAdded();
  }

  #prepare(file) {
    return Promise.all([api.preview(file), this.#propose(file)]).then(
      ([picture, proposal]) => ({ picture, ...proposal }),
      (error) => ({ error }),
    );
  }

  /** A version that cannot run is no reason to stop teaching the next. */
  async #propose(file) {
    const { name, version } = this.model;
    try {
      const boxes = version ? (await api.detect(file, { model: name })).detections : [];
      const check = `The model proposes ${count(boxes.length, "box", "boxes")}: correct them, and add what it missed.`;
      return { boxes, task: boxes.length ? check : DRAW };
    } catch (error) {
      return { boxes: [], task: `${DRAW} The model could propose none: ${error.message}` };
    }
  }

  /** A photo starts as the one before it ended: with boxes, or with the same label for the whole image. */
  #label(file, { picture, boxes, task }, session) {
    return labelPicture({
      title: file.name,
      hint: `Photo ${session.seen + 1} of ${session.seen + this.#queue.length}. ${this.#isPartial ? MARK : task}`,
      picture,
      file: () => file,
      annotation: session.wholeLabel ? { label: session.wholeLabel } : { boxes, partial: this.#isPartial },
      labels: [...session.labels],
      others: { Skip: () => {} },
      save: async (annotation) => {
        const saved = await api.examples.add(this.model.name, file, annotation);
        for (const { label } of [saved, ...saved.boxes]) if (label) session.labels.add(label);
        session.wholeLabel = annotation.label;
      },
    });
  }
}
