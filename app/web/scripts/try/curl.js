// The request on the screen, as a command for a POSIX shell.

import { address } from "../http.js";
import { storedKey } from "../key.js";
import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { toast } from "../ui/notices.js";

const quoted = (text) => (/^[\w@./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** The key is named, not written out, so that the command is safe to share. */
export function curlCommand(fileName, query) {
  return [
    `curl ${quoted(address("detect", query).href)}`,
    ...(storedKey() ? ['-H "Authorization: Bearer $FOVEATE_API_KEY"'] : []),
    `--data-binary ${quoted(`@${fileName}`)}`,
  ].join(" \\\n  ");
}

export function curlPanel() {
  const code = h("pre", { hidden: true });
  async function copy() {
    code.hidden = false;
    // Browsers keep the clipboard from pages that come over plain HTTP from another machine.
    if (!navigator.clipboard) return getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(code.textContent);
    toast("Copied. Run it in the image's folder.");
  }
  return {
    button: button("Copy as curl", copy, { symbol: "terminal" }),
    code,
    show: (command) => (code.textContent = command),
  };
}
