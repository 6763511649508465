// The energy of one run, which only a campaign that minimises it has.
import * as format from "../base/format.js";
import { numeric } from "./table.js";

export const energyColumn = (rows, { of = (row) => row, sort } = {}) =>
  rows.some((row) => of(row)?.joules) &&
  numeric("Energy", (row) => format.energy(of(row)?.joules), sort);

export const energyObjective = ({ objective, max_slowdown }) =>
  objective === "energy" && `Least energy at up to ${max_slowdown}% more time`;
