// What the page says when something is missing, has failed or is done.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { count } from "./words.js";

const TOAST_MILLISECONDS = { done: 5000, error: 12_000 };
const MAX_LISTED = 200;

/** The server's sentences set names and commands in backticks. */
export const withCode = (sentence) =>
  sentence.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

/** `kind` is "done", "error" or "hint". */
export function notice(kind, ...content) {
  const role = kind === "error" ? "alert" : "status";
  return h(`div.notice.${kind}`, { role }, icon(kind === "done" ? "check" : "alert"), h("div", content));
}

export function toast(text, kind = "done") {
  const element = notice(kind, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS[kind]);
}

export const emptyState = (symbol, title, text, ...actions) =>
  h("div.empty", icon(symbol), h("h3", title), h("p.muted", text), actions);

export function failure(error, retry) {
  const element = emptyState(
    "alert",
    "That did not work",
    withCode(error.message),
    retry && button("Try again", retry),
  );
  element.role = "alert";
  return element;
}

/** Files that were left out, each with its reason. */
export function skippedList(skipped) {
  if (!skipped.length) return null;
  const listed = skipped.slice(0, MAX_LISTED).map(({ file, reason }) => h("li", h("b", file), " ", reason));
  const rest = skipped.length > MAX_LISTED && h("li", `And ${skipped.length - MAX_LISTED} more.`);
  const summary = h("summary", `${count(skipped.length, "item")} skipped`);
  return h("details.skipped", { open: skipped.length <= 3 }, summary, h("ul", listed, rest));
}
