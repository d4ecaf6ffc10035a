// Moving between views, and leaving the page.

/** Unlike setting `location.hash`, this also shows afresh a view whose address stays the same. */
export function navigate(hash) {
  history.pushState(null, "", hash);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** While an element with these properties is on the page, closing the tab asks first. */
export const UNSAVED = { "data-unsaved": "" };

addEventListener("beforeunload", (event) => {
  if (document.querySelector("[data-unsaved]")) event.preventDefault();
});
