// Light or dark: the system's choice, until the user makes another.
import { redraw } from "./dom.js";

const KEY = "tiletune.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");

// Redraws must not ask the system: Chromium sends no change event once a script has read the change.
export const theme = () => document.documentElement.dataset.theme;
export const otherTheme = () => (theme() === "dark" ? "light" : "dark");

// The value of one of the variables in theme.css, for drawing on a canvas.
export const cssValue = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? systemTheme();
  redraw();
}

export function switchTheme() {
  if (otherTheme() === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, otherTheme());
  apply();
}

export function watchTheme() {
  prefersDark.addEventListener("change", apply);
  addEventListener("storage", apply);
  apply();
}
