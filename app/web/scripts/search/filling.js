// Adding files to a collection. An image's id is its file's name, or its path in a folder or zip.

import * as api from "../api.js";
import { nullOn } from "../http.js";
import { askFirst } from "../ui/dialogs.js";
import { isArchive } from "../ui/files.js";
import { skippedList } from "../ui/notices.js";
import { count } from "../ui/words.js";

export async function addFiles(collection, files, activity) {
  for (const zip of files.filter(isArchive)) {
    activity.importZip(zip, (upload) => api.collections.importZip(collection, upload));
  }
  const images = files.filter((file) => !isArchive(file));
  if (!images.length) return;

  const tally = { added: 0, skipped: [], taken: [] };
  const put = (some, replace) =>
    activity.track("Adding", (report, cancelled) =>
      putAll(collection, some, replace, tally, report, cancelled),
    );
  await put(images, false);
  if (tally.taken.length && (await mayReplace(tally.taken))) await put(tally.taken, true);
  const kind = tally.skipped.length ? "hint" : "done";
  activity.say(kind, `Added ${count(tally.added, "image")}.`, skippedList(tally.skipped));
}

/** Cameras reuse names, so a stored image is never replaced unasked. */
function mayReplace(files) {
  const such = files.length === 1 ? files[0].name : `${files[0].name} and ${files.length - 1} more`;
  return askFirst(
    `Replace ${count(files.length, "image")}?`,
    `The collection holds ${such} already.`,
    "Replace",
  );
}

async function putAll(collection, files, replace, tally, report, cancelled) {
  for (const [index, file] of files.entries()) {
    if (cancelled.aborted) return;
    report(index / files.length, file.name);
    try {
      if (!replace && (await api.images.get(collection, file.name).catch(nullOn(404)))) {
        tally.taken.push(file);
        continue;
      }
      await api.images.put(collection, file.name, file);
      tally.added += 1;
    } catch (error) {
      if (!error.blamesFile) throw error;
      tally.skipped.push({ file: file.name, reason: error.message });
    }
  }
}
