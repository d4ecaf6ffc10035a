// How far the server is with the weights that requests wait for: one notice for each file.

import { h } from "./dom.js";
import { notice } from "./notices.js";

const shown = new Map();
const megabytes = (bytes) => Math.round(bytes / 1e6);

/** Shows or updates the notice, on behalf of `request`. */
export function showDownload(request, { weights, received, size }) {
  if (!shown.has(weights)) shown.set(weights, newNotice(weights));
  const { bar, amount, waiting } = shown.get(weights);
  waiting.add(request);
  bar.value = received / size;
  amount.textContent = `${megabytes(received)} of ${megabytes(size)} MB`;
}

/** A notice goes when no request waits for it. */
export function endDownloads(request) {
  for (const [weights, { element, waiting }] of shown) {
    waiting.delete(request);
    if (waiting.size) continue;
    element.remove();
    shown.delete(weights);
  }
}

function newNotice(weights) {
  const [bar, amount] = [h("progress", { ariaLabel: `Downloading ${weights}` }), h("b")];
  const element = notice("hint", `The server is downloading ${weights}, which happens once: `, amount, bar);
  document.getElementById("toasts").append(element);
  return { element, bar, amount, waiting: new Set() };
}
