// Choosing the error budget.
import { h } from "../../base/dom.js";
import * as format from "../../base/format.js";
import { change, route } from "../../base/route.js";
import { queryNumber } from "../../parts/controls.js";

// The shortest number that admits `error` but not `next`.
function roundedUp(error, next) {
  for (let digits = 1; error > 0 && digits < 15; digits++) {
    const step = 10 ** (Math.floor(Math.log10(error)) - digits);
    const value = Number((Math.ceil(error / step) * step).toExponential(digits));
    if (value >= error && value < next) return value;
  }
  return error;
}

// Round numbers, and a stop for each row of the frontier, so that the slider reaches every winner.
function stops(frontier, ...budgets) {
  const rows = frontier.map(({ error }, i) => roundedUp(error, frontier[i - 1]?.error ?? Infinity));
  const positive = [...rows, budgets[0]].filter((error) => error > 0);
  const [least, most] = [Math.min(...positive), Math.max(...positive)];
  const round = [];
  for (let power = Math.floor(Math.log10(least)); power <= Math.log10(most) + 1; power++)
    round.push(...[1, 1.5, 2, 3, 5, 7].map((mantissa) => Number(`${mantissa}e${power}`)));
  const within = round.filter((value) => value > least && value <= 2 * most);
  return [...new Set([...rows, ...within, ...budgets])].sort((a, b) => a - b);
}

export function budgetControls({ target, budget }, frontier) {
  const values = stops(frontier, target.max_error, budget);
  const slide = ({ target: slider }) =>
    change({ max_error: values[slider.value].toExponential() }, { passing: true });
  const text = route.query.max_error ?? format.budget(budget);
  return [
    h("label", { for: "budget" }, "Error budget"),
    h("input", {
      id: "budget",
      type: "range",
      max: values.length - 1,
      value: values.indexOf(budget),
      "aria-valuetext": text,
      oninput: slide,
    }),
    queryNumber("max_error", { value: text, "aria-label": "Exact error budget" }),
  ];
}
