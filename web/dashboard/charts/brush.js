// Brushing an axis, by pointer and by keys.
import { redraw } from "../base/dom.js";

const CLICK_HEIGHT = 0.015;

// It is kept here until the button is let go, so that no live update disturbs it.
let drag = null;

const ordered = ({ from, to }) => [Math.min(from, to), Math.max(from, to)];

export const shownBrushes = (axis) => (drag?.name === axis.name ? [ordered(drag)] : axis.brushes);

function heightOf(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return Math.min(1, Math.max(0, (box.bottom - event.clientY) / box.height));
}

function setDrag(next) {
  drag = next;
  redraw();
}

function finish(axis) {
  if (!drag) return;
  const [low, high] = ordered(drag);
  setDrag(null);
  if (high - low > CLICK_HEIGHT) axis.brush(low, high);
  else if (axis.toggle) axis.toggle(low);
  else axis.clear();
}

// Works in whole steps: [low, high) of them are brushed.
function step(axis, direction, resize) {
  const { steps, brushes } = axis;
  const edges = brushes.flat().map((height) => Math.round(height * steps));
  let [low, high] = [Math.min(...edges), Math.max(...edges)];
  if (!brushes.length) [low, high] = direction > 0 ? [0, 1] : [steps - 1, steps];
  else if (resize) high = Math.min(steps, Math.max(low + 1, high + direction));
  else if (low + direction >= 0 && high + direction <= steps)
    [low, high] = [low + direction, high + direction];
  const inside = 1e-6;
  axis.brush(low / steps + inside, high / steps - inside);
}

export const brushHandlers = (axis) => ({
  onpointerdown: (event) => {
    if (event.button !== 0) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    setDrag({ name: axis.name, from: heightOf(event), to: heightOf(event) });
  },
  onpointermove: (event) => {
    if (drag?.name === axis.name) setDrag({ ...drag, to: heightOf(event) });
  },
  onpointerup: () => finish(axis),
  onpointercancel: () => setDrag(null),
  onkeydown: (event) => {
    const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (direction) step(axis, direction, event.shiftKey);
    else if (["Escape", "Delete", "Backspace"].includes(event.key)) axis.clear();
    else return;
    event.preventDefault();
  },
});
