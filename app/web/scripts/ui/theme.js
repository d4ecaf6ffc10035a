// Light or dark: the system's choice, until the user makes another.

import { iconButton } from "./controls.js";

const ITEM = "foveate-theme";

export function themeButton() {
  const { style } = document.documentElement;
  style.colorScheme = localStorage.getItem(ITEM) ?? "";
  return iconButton("theme", "Switch between light and dark", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (style.colorScheme || system) === "dark" ? "light" : "dark";
    style.colorScheme = next === system ? "" : next;
    localStorage.setItem(ITEM, style.colorScheme);
  });
}
