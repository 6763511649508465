// The one modal dialog. The browser keeps the focus in it, and closes it on Escape.
import { h, redraw } from "../base/dom.js";

let open = null;

export function openDialog(title, describe) {
  open = { title, describe };
  redraw();
}

export const closeDialog = () => document.querySelector("dialog")?.close();

function onclose() {
  open = null;
  redraw();
}

export const dialog = () =>
  open &&
  h(
    "dialog",
    { "aria-label": open.title, onclose, paint: [(element) => element.showModal(), open] },
    h("h2", open.title),
    open.describe(),
  );
