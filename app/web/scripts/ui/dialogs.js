// Modal dialogs. The browser's own <dialog> traps the focus, and gives it back.

import { button, whileBusy } from "./controls.js";
import { fill, h } from "./dom.js";
import { notice, withCode } from "./notices.js";

/** Resolves, once it is closed, to its `returnValue`. */
export function showModal(dialog) {
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

/** Resolves to whether it was submitted. If `submit` throws, it stays open and shows why. */
export async function ask({ title, content, action, look = "primary", submit = () => {} }) {
  const trouble = h("div");
  const confirm = h(`button.button.${look}`, action);
  const cancel = button("Cancel", () => dialog.close());
  const form = h("form.stack", h("h2", title), content, trouble, h("div.row.end", cancel, confirm));
  const dialog = h("dialog.question", { ariaLabel: title }, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(confirm, async () => {
      await submit(Object.fromEntries(new FormData(form)));
      dialog.close("submitted");
    }).catch((error) => fill(trouble, notice("error", withCode(error.message))));
  };
  return (await showModal(dialog)) === "submitted";
}

/** For what cannot be undone. */
export const askFirst = (title, consequence, action, submit) =>
  ask({ title, content: h("p.muted", consequence), action, look: "danger", submit });
