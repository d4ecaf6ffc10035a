// The confusion matrix: a row for what an object is, and a column for what the model took it for.

import { h } from "../ui/dom.js";
import { labelChip } from "../ui/pictures.js";

const MAX_LABELS = 20;
const NOTHING = null; // the background: a missed object in its column, and a false alarm in its row

/** A heading and the matrix, or nothing if there was no mistake to show. */
export function confusionMatrix({ labels, confusion }) {
  const mistakes = confusion.filter(({ actual, predicted }) => actual !== predicted);
  if (!mistakes.length) return null;
  const all = Object.keys(labels);
  // The cells come largest first, so these are the labels of the commonest mistakes.
  const involved = new Set(mistakes.flatMap(({ actual, predicted }) => [actual, predicted]));
  const worst = [...involved].filter((label) => label !== NOTHING).slice(0, MAX_LABELS);
  const shown = all.length > MAX_LABELS ? all.filter((label) => worst.includes(label)) : all;
  const axis = involved.has(NOTHING) ? [...shown, NOTHING] : shown;
  const heading = (label) => (label === NOTHING ? h("i", "nothing") : labelChip(label));

  const row = (actual) => {
    const cells = confusion.filter((cell) => cell.actual === actual);
    const counts = new Map(cells.map(({ predicted, count }) => [predicted, count]));
    const total = cells.reduce((sum, { count }) => sum + count, 0);
    const cell = (predicted) => {
      const count = counts.get(predicted);
      if (!count) return h("td");
      // False alarms are no share of their row, so they are weighed against the label's objects.
      const share = Math.min(1, count / (actual === NOTHING ? labels[predicted]?.objects : total));
      const title = `${actual ?? "nothing"} taken for ${predicted ?? "nothing"}`;
      return h(actual === predicted ? "td.right" : "td.wrong", { title, "--share": share }, count);
    };
    return h("tr", h("th", { scope: "row" }, heading(actual)), axis.map(cell));
  };

  const columns = axis.map((label) => h("th", { scope: "col" }, heading(label)));
  const cut =
    shown.length < all.length ? ` These are the ${shown.length} labels of the commonest mistakes.` : "";
  return [
    h("h3", "Confusion"),
    h("small", `Each row counts what its objects were taken for.${cut}`),
    h(
      "div.confusion",
      { tabIndex: 0, role: "region", "aria-label": "Confusion matrix" },
      h("table", h("thead", h("tr", h("td"), columns)), h("tbody", axis.map(row))),
    ),
  ];
}
