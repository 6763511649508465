// Keys that work in every view. Each presses or focuses what a pointer could.
import { h } from "../base/dom.js";
import { switchTheme } from "../base/theme.js";
import { button } from "./controls.js";
import { closeDialog, openDialog } from "./dialog.js";
import { facts } from "./panel.js";

const HELP = [
  ["g, then c m b r f", "Go to Campaigns, Compare, Best known, Releases or Fleet"],
  ["1 to 6", "A campaign's tabs"],
  ["[ and ]", "The previous or next shape or device"],
  ["/", "Search"],
  ["t", "The other theme"],
  ["← →", "On the tabs or the budget slider: the previous or next"],
  ["↑ ↓", "On an axis of the parallel coordinates: start or move a brush"],
  ["Shift ↑ ↓", "Move the brush's upper edge"],
  ["Escape", "Clear the brush, or close a dialog"],
  ["?", "This list"],
];

export const showShortcuts = () =>
  openDialog("Keys", () =>
    h(".stack", facts(HELP, "keys"), h(".tools", button("Close", closeDialog))),
  );

function stepTarget(step) {
  const chooser = document.querySelector("select[name=target]");
  if (!chooser) return;
  chooser.selectedIndex = (chooser.selectedIndex + step + chooser.length) % chooser.length;
  chooser.dispatchEvent(new Event("change"));
}

const ACTIONS = {
  "/": () => document.querySelector("input[type=search], input[name=shape]")?.focus(),
  "?": showShortcuts,
  "[": () => stepTarget(-1),
  "]": () => stepTarget(1),
  t: switchTheme,
};

export function watchShortcuts() {
  let previous = "";
  addEventListener("keydown", (event) => {
    const typing = event.target.closest("input:not([type=range]), select, textarea, dialog");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const keys = previous === "g" ? `g ${event.key}` : event.key;
    previous = keys;
    const link = [...document.querySelectorAll("[data-keys]")].find((a) => a.dataset.keys === keys);
    if (!link && !ACTIONS[keys]) return;
    event.preventDefault();
    if (link) link.click();
    else ACTIONS[keys]();
  });
}
