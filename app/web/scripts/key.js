// The API key. It lasts as long as the tab, unless the user asks to have it remembered.

import { field, toggle } from "./ui/controls.js";
import { ask } from "./ui/dialogs.js";
import { h } from "./ui/dom.js";

const ITEM = "foveate-key";
let prompt = null;

export const storedKey = () => sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM) ?? "";

/** Resolves to whether a key was given. Requests that are refused together share one prompt. */
export function askForKey(reason) {
  prompt ??= ask({
    title: "Enter the key",
    action: "Use this key",
    content: [
      h("p.muted", reason, " It is the value of ", h("code", "FOVEATE_API_KEY"), " on the server."),
      field("Key", h("input", { name: "key", type: "password", autocomplete: "off" })),
      toggle("Remember it in this browser", { name: "remember" }),
    ],
    submit({ key, remember }) {
      sessionStorage.removeItem(ITEM);
      localStorage.removeItem(ITEM);
      (remember ? localStorage : sessionStorage).setItem(ITEM, key.trim());
    },
  }).finally(() => (prompt = null));
  return prompt;
}
