// Boxes as the API writes them: whole pixels of the upright, full-size image, the maxima exclusive.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const widthOf = (box) => box.x_max - box.x_min;
export const heightOf = (box) => box.y_max - box.y_min;
export const corners = (box) => [box.x_min, box.y_min, box.x_max, box.y_max];

/** The box between two opposite corners, within the image and at least one pixel wide and high. */
export function between([x0, y0], [x1, y1], { width, height }) {
  const [x_min, x_max] = span(x0, x1, width);
  const [y_min, y_max] = span(y0, y1, height);
  return { x_min, y_min, x_max, y_max };
}

function span(a, b, length) {
  const low = clamp(Math.round(Math.min(a, b)), 0, length - 1);
  return [low, clamp(Math.round(Math.max(a, b)), low + 1, length)];
}

/** Stops at the image's edges, and keeps its size there. */
export function moved(box, dx, dy, size) {
  const x = clamp(box.x_min + dx, 0, size.width - widthOf(box));
  const y = clamp(box.y_min + dy, 0, size.height - heightOf(box));
  return between([x, y], [x + widthOf(box), y + heightOf(box)], size);
}

/** With one corner moved: "nw", "ne", "sw" or "se". */
export function stretched(box, corner, dx, dy, size) {
  const [x, fixedX] = corner.includes("w") ? [box.x_min, box.x_max] : [box.x_max, box.x_min];
  const [y, fixedY] = corner.includes("n") ? [box.y_min, box.y_max] : [box.y_max, box.y_min];
  return between([x + dx, y + dy], [fixedX, fixedY], size);
}

/** A box in the middle of the image, this share of its width and height. */
export function central(size, share) {
  const at = (part) => [size.width * part, size.height * part];
  return between(at((1 - share) / 2), at((1 + share) / 2), size);
}
