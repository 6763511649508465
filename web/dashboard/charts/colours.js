// A scale for quantities. Its lightness rises steadily, so it reads the same to the colour-blind.
import { h } from "../base/dom.js";
import { theme } from "../base/theme.js";

const STOPS = [
  [24, 44, 104],
  [38, 98, 158],
  [62, 152, 168],
  [150, 196, 140],
  [250, 222, 96],
];

// [red, green, blue] for a share from 0 to 1.
function scaleChannels(share) {
  const place = Math.min(1, Math.max(0, share)) * (STOPS.length - 1);
  const low = Math.min(STOPS.length - 2, Math.floor(place));
  return STOPS[low].map((from, i) => Math.round(from + (STOPS[low + 1][i] - from) * (place - low)));
}

export const scaleColour = (share) => `rgb(${scaleChannels(share)})`;

// For a speed from 0 to 1: the fastest has the shade that stands out most from the page.
const shadeOf = (speed) => (theme() === "dark" ? 0.1 + 0.9 * speed : 0.9 * (1 - speed));
export const speedColour = (speed) => scaleColour(shadeOf(speed));
export const inkOnSpeed = (speed) => (shadeOf(speed) < 0.4 ? "#fff" : "#10151c");

export function scaleLegend(low, high, colour = scaleColour) {
  const gradient = STOPS.map((_, i) => colour(i / (STOPS.length - 1)));
  const ramp = h("span.ramp", { style: { background: `linear-gradient(to right, ${gradient})` } });
  return h("span.legend", low, ramp, high);
}
