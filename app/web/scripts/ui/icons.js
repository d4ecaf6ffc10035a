// Outlines on a 24 × 24 grid.

import { svg } from "./dom.js";

const CIRCLE = "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0";
const PATHS = {
  alert: `${CIRCLE}M12 7.5v5.5m0 3.4v.1`,
  box: "M4 9V6a2 2 0 0 1 2-2h3m6 0h3a2 2 0 0 1 2 2v3m0 6v3a2 2 0 0 1-2 2h-3m-6 0H6a2 2 0 0 1-2-2v-3m5-3h6m-3-3v6",
  check: `${CIRCLE}m5 .5 3 3 5-6`,
  close: "m6 6 12 12M18 6 6 18",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
  image: "M6 4h12a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2M4 17l5-5 8 8M15 9v.1",
  key: "M4 15.5a4.5 4.5 0 1 0 9 0 4.5 4.5 0 1 0-9 0m7.8-3.3L20 4m-3.5 3.5 3 3",
  minus: "M5 12h14",
  plus: "M5 12h14m-7-7v14",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0m11.3 4.8L20 20",
  terminal: "m5 7 5 5-5 5m8 0h6",
  theme: `${CIRCLE}m9-9v18m0-12 4.6-4.6M12 14.5l7.5-7.5M12 20l8.8-8.8`,
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  undo: "M8 5 4 9l4 4M4 9h10a5 5 0 0 1 0 10h-4",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M5 20h14",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
