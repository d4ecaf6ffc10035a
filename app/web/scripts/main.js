// The address decides what is shown: #/try/MODEL, #/teach/MODEL or #/search/COLLECTION.

import { askForKey } from "./key.js";
import { searchView } from "./search/view.js";
import { teachView } from "./teach/view.js";
import { tryView } from "./try/view.js";
import { iconButton } from "./ui/controls.js";
import { failure, toast } from "./ui/notices.js";
import { themeButton } from "./ui/theme.js";

const VIEWS = new Map([
  ["try", tryView],
  ["teach", teachView],
  ["search", searchView],
]);

const main = document.querySelector("main");
let visit = new AbortController();

/** A view gets the name in the address, and a signal that aborts when the user leaves it. */
async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, asked, name] = location.hash.split("/");
  const place = VIEWS.has(asked) ? asked : "try";
  for (const link of document.querySelectorAll(".masthead nav a")) {
    link.ariaCurrent = link.hash === `#/${place}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Foveate`;
  }
  main.inert = true;
  const view = await VIEWS.get(place)(name, signal).catch((error) => failure(error, show));
  if (signal.aborted) return;
  main.replaceChildren(view);
  main.inert = false;
  scrollTo(0, 0);
}

async function changeKey() {
  if (await askForKey("Requests from this page will carry this key.")) await show();
}

// An action that fails says so here, unless it has a better place for its error.
addEventListener("unhandledrejection", (event) => {
  if (event.reason.name === "AbortError") event.preventDefault();
  else toast(event.reason.message, "error");
});
addEventListener("hashchange", show);

document.getElementById("tools").append(iconButton("key", "Set the key", changeKey), themeButton());
show();
