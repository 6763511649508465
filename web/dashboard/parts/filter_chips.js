// The filter in words, each part with a button that lifts it.
import { h } from "../base/dom.js";
import {
  choosePositions,
  chosenPositions,
  cleared,
  FILTER_KEYS,
  setFilter,
} from "../base/filter.js";
import { error, time } from "../base/format.js";
import { route } from "../base/route.js";
import { valueText } from "../base/settings.js";
import { button } from "./controls.js";

const chip = (text, lift) =>
  button(text, lift, { key: text, class: "chip", title: "Lift this filter" });

function rangeChip(label, prefix, format) {
  const keys = [`${prefix}_from`, `${prefix}_to`];
  const [from, to] = keys.map((key) => route.query[key] && format(Number(route.query[key])));
  if (!from && !to) return null;
  const range = from && to ? `${from} to ${to}` : from ? `≥ ${from}` : `≤ ${to}`;
  return chip(`${label} ${range}`, () => setFilter(cleared(keys)));
}

export function filterChips(parameters) {
  const parameterChip = ([name, positions]) => {
    const values = parameters.find((parameter) => parameter.name === name)?.values ?? [];
    const text = `${name} = ${positions.map((position) => valueText(values[position])).join(", ")}`;
    return chip(text, () => choosePositions(name, []));
  };
  const chips = [
    ...[...chosenPositions()].map(parameterChip),
    rangeChip("time", "ms", time),
    rangeChip("error", "error", error),
    route.query.cause && chip("one cause of failure", () => setFilter({ cause: null })),
  ].filter(Boolean);
  const clear = button("Clear all", () => setFilter(cleared(FILTER_KEYS)), { class: "quiet" });
  return chips.length > 0 && h(".chips", chips, clear);
}
