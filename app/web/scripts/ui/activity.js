// The long work on one model or collection: a card for each upload and job, with progress and a way out.

import * as api from "../api.js";
import { nullOn, sleep } from "../http.js";
import { UNSAVED } from "../navigation.js";
import { button, iconButton } from "./controls.js";
import { h } from "./dom.js";
import { notice, skippedList, toast, withCode } from "./notices.js";
import { count, duration, percent } from "./words.js";

const POLL_MILLISECONDS = 500;
const SERVER_AWAY = [0, 502, 503, 504]; // a job outlives a restart, so these are worth waiting out
const ENDED_ALREADY = 409;
const TITLES = { train: "Training", import: "Importing", index: "Indexing", relabel: "Labelling" };

export class Activity {
  element = h("div.activity");

  /** `onEnd()` is called when a job has ended, whichever way. */
  constructor(signal, onEnd) {
    Object.assign(this, { signal, onEnd });
  }

  /** Follows the jobs that were begun before this visit. The read key may see none. */
  async resume(target, kinds) {
    const recent = await api.jobs.list({ target }).catch(nullOn(403));
    for (const job of recent ?? []) if (!job.finished_at && kinds.includes(job.kind)) this.follow(job);
  }

  /** Shows `work(report, signal)` until it ends. The signal aborts when the user cancels. */
  async track(title, work, { needsTab = true } = {}) {
    const cancelling = new AbortController();
    const [bar, stage] = [h("progress", { ariaLabel: title }), h("span.muted")];
    const cancel = button("Cancel", () => cancelling.abort());
    const card = h("div.card.job", needsTab ? UNSAVED : {}, h("div", h("b", title), stage), bar, cancel);
    const report = (share, text) => {
      bar.value = share;
      stage.textContent = `${text} · ${percent(share)}`;
    };
    this.element.prepend(card);
    try {
      return await work(report, cancelling.signal);
    } finally {
      card.remove();
    }
  }

  /** `submit(upload)` sends the zip, and resolves to its job. */
  async importZip(file, submit) {
    const send = (report, signal) =>
      submit({ body: file, signal, onProgress: (share) => report(share, file.name) });
    try {
      await this.follow(await this.track("Uploading", send));
    } catch (error) {
      if (error.name === "AbortError") return;
      this.say("error", `${file.name} was not imported. `, withCode(error.message));
    }
  }

  async follow(job) {
    const watch = async (report, cancelling) => {
      while (!job.finished_at) {
        report(job.progress, job.stage);
        await sleep(POLL_MILLISECONDS);
        if (cancelling.aborted) await api.jobs.cancel(job.id).catch(nullOn(ENDED_ALREADY, ...SERVER_AWAY));
        const now = await api.jobs.get(job.id, this.signal).catch(nullOn(...SERVER_AWAY));
        job = now ?? { ...job, stage: "waiting for the server" };
      }
    };
    await this.track(TITLES[job.kind], watch, { needsTab: false });
    await this.onEnd();
    this.say(...outcome(job), skippedList(job.result?.imported?.skipped ?? []));
  }

  /** A notice that stays until it is dismissed, or until the next one if it told only of success. */
  say(kind, ...content) {
    if (this.signal.aborted) return toast(content, kind); // the user has gone to another view
    for (const old of this.element.querySelectorAll(".notice:not(.error, :has(details))")) old.remove();
    const element = notice(kind, content);
    element.append(iconButton("close", "Dismiss", () => element.remove()));
    this.element.prepend(element);
  }
}

function outcome({ kind, state, error, result, started_at, finished_at }) {
  if (state === "cancelled") return ["hint", `${TITLES[kind]} was cancelled.`];
  if (state === "failed") return ["error", `${TITLES[kind]} failed. `, withCode(error)];
  const time = duration(new Date(finished_at) - new Date(started_at));
  if (kind === "train") return ["done", `Version ${result.version} was trained in ${time}, and now serves.`];
  if (kind === "relabel") return ["done", `Labelled ${count(result.relabelled, "image")} in ${time}.`];
  const { images, boxes, replaced } = result.imported;
  const withBoxes = kind === "import" && boxes ? ` with ${count(boxes, "box", "boxes")}` : "";
  const known = replaced ? ` ${replaced} replaced earlier ones.` : "";
  return ["done", `Imported ${count(images, "image")}${withBoxes}.${known}`];
}
