// Files in and out: picked, dropped, pasted or downloaded.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

const IMAGES = "image/*,.heic,.heif,.avif,.tif,.tiff";
const JUNK = /^(\.|__MACOSX$|Thumbs\.db$)/;

/** Other kinds than zip go to the importer too, which says how to pack them again. */
export const isArchive = (file) => /\.(zip|tar|tgz|gz|rar|7z)$/i.test(file.name);

/** Opens the file picker: for one image, or with `many` for images and zips. */
export function pickButton(text, onFiles, { many = false, ...look } = {}) {
  const input = h("input", { type: "file", multiple: many, accept: many ? `${IMAGES},.zip` : IMAGES });
  input.onchange = () => {
    const files = [...input.files];
    input.value = ""; // or the same file could not be picked twice
    if (files.length) onFiles(files);
  };
  return button(text, () => input.click(), { symbol: "upload", ...look });
}

export function dropZone(title, hint, ...buttons) {
  return h("div.dropzone", icon("image"), h("div", h("b", title), h("p.muted", hint)), h("div.row", buttons));
}

/** Of nested targets, the innermost gets the files. Those from a folder are named by their paths. */
export function acceptDrops(element, onFiles) {
  element.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    element.classList.add("receiving");
  };
  element.ondragleave = () => element.classList.remove("receiving");
  element.ondrop = async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    element.classList.remove("receiving");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesUnder(entry) : item.getAsFile();
    });
    const files = (await Promise.all(found)).flat();
    if (files.length) onFiles(files);
  };
  return element;
}

async function filesUnder(entry) {
  if (JUNK.test(entry.name)) return [];
  const call = (target, method) => new Promise((resolve, reject) => target[method](resolve, reject));
  if (entry.isFile) return [new File([await call(entry, "file")], entry.fullPath.slice(1))];
  const reader = entry.createReader();
  const files = [];
  for (let batch; (batch = await call(reader, "readEntries")).length;) {
    files.push(...(await Promise.all(batch.map(filesUnder))));
  }
  return files.flat();
}

export function acceptPastes(onFiles, signal) {
  const onPaste = ({ clipboardData: { files } }) => {
    if (files.length && !document.querySelector("dialog")) onFiles([...files]);
  };
  document.addEventListener("paste", onPaste, { signal });
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

// A file that misses its target would otherwise replace the page, and with it any unsaved boxes.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
