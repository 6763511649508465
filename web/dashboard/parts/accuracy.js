// An error, with the inputs that it was measured on: it holds for no others.
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { badge } from "./badges.js";
import { numeric } from "./table.js";

export const approximateBadge = (row) =>
  row?.approximate &&
  badge("approximate", "caution", "Its error depends on the data, so it serves only its own shape");

export const inputsNote = (row) =>
  row?.error != null && [
    format.inputs(row.error_inputs),
    row.approximate && " ",
    approximateBadge(row),
  ];

// A recording that holds no errors has zeros in their place.
export const errorText = (row) =>
  format.error(row?.error === 0 && row.error_inputs === "unknown" ? null : row?.error);

// Two columns, for a table whose rows lead to trials.
export const errorColumns = (trialOf = (row) => row, sort = undefined) => [
  numeric("Error", (row) => errorText(trialOf(row)), sort),
  { title: "Measured on", cell: (row) => inputsNote(trialOf(row)) },
];

export const errorWithInputs = (row) => [errorText(row), h(".note", inputsNote(row))];
