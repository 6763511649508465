// The bytes in which a configuration stores its data. Few specs give them.
import * as format from "../base/format.js";
import { numeric } from "./table.js";

export const footprintColumn = (rows) =>
  rows.some((row) => row.footprint_bytes) &&
  numeric("Footprint", (row) => format.bytes(row.footprint_bytes));
