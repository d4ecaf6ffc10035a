// Pictures with boxes on them. A picture is `{ url, width, height }`, with the size of the original.

import { heightOf, widthOf } from "../geometry.js";
import { h, svg } from "./dom.js";

const GOLDEN_ANGLE = 137.5; // each new hue falls into the widest gap between the ones before
const FIRST_HUE = 175;
const CROP_MARGIN = 1.6; // a crop's side, in longer sides of its box
const MAX_TAGGED = 40; // more tags than this would hide the picture
const hues = new Map();

/** A label keeps its colour in every view. All colours are light enough to carry dark text. */
export function colourOf(label) {
  if (!label) return "white";
  if (!hues.has(label)) hues.set(label, FIRST_HUE + hues.size * GOLDEN_ANGLE);
  return `oklch(0.84 0.14 ${hues.get(label) % 360})`;
}

export const labelChip = (label) =>
  h("span.label", { "--colour": colourOf(label), title: label }, h("span", label));

/** A picture as large as fits. Frames are appended to it. */
export function stage(picture, name) {
  const image = h("img", { src: picture.url, alt: name, draggable: false });
  return h("div.stage", { "--aspect": picture.width / picture.height }, image);
}

/** On a crowded stage, only the frame that the user attends to shows its tag. */
export const thinTags = (stage, frames) => stage.classList.toggle("crowded", frames > MAX_TAGGED);

/** Puts a frame where its box is, in shares of the picture, so that it follows any scaling. */
export function place(frame, { box, label }, { width, height }) {
  const shares = {
    "--left": box.x_min / width,
    "--top": box.y_min / height,
    "--width": widthOf(box) / width,
    "--height": heightOf(box) / height,
  };
  for (const [name, share] of Object.entries(shares)) frame.style.setProperty(name, share);
  frame.style.setProperty("--colour", colourOf(label));

  frame.classList.toggle("high", shares["--top"] < 0.05);
  frame.classList.toggle("late", shares["--left"] > 0.75);
  return frame;
}

/** A tile with the whole picture, or with the surroundings of the box `around`. */
export function thumbnail({ url, width, height }, marks = [], around = null) {
  const outline = ({ box, label }) =>
    svg("rect", {
      x: box.x_min,
      y: box.y_min,
      width: widthOf(box),
      height: heightOf(box),
      stroke: colourOf(label),
    });
  const viewBox = around ? surroundings(around) : [0, 0, width, height];
  return svg(
    "svg",
    { class: "thumbnail", viewBox: viewBox.join(" "), "aria-hidden": true },
    svg("image", { href: url, width, height, preserveAspectRatio: "none" }),
    marks.map(outline),
  );
}

function surroundings(box) {
  const side = CROP_MARGIN * Math.max(widthOf(box), heightOf(box));
  return [(box.x_min + box.x_max - side) / 2, (box.y_min + box.y_max - side) / 2, side, side];
}
