// The releases, and one release's rows and downloads.
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { href, pick } from "../base/route.js";
import { shapeNamer } from "../base/settings.js";
import { read } from "../base/store.js";
import { errorColumns } from "../parts/accuracy.js";
import { badge, isRecorded, originBadge } from "../parts/badges.js";
import { energyColumn } from "../parts/energy.js";
import { exportForm } from "../parts/export_form.js";
import { footprintColumn } from "../parts/footprint.js";
import { empty, loaded, pageHeading, panel } from "../parts/panel.js";
import { configChips, sharedShapeNote } from "../parts/settings.js";
import { cursorPager, longTable, numeric, prose, table } from "../parts/table.js";

const COLUMNS = [
  prose("Release", ({ name }) => h("a.name", { href: href(["releases", name]) }, name)),
  { title: "Kernel", cell: ({ kernel }) => kernel },
  numeric("Rows", ({ rows }) => format.count(rows)),
  numeric("Made", ({ created_at }) => format.date(created_at)),
];

export function releasesView() {
  const list = ({ items, next }) =>
    items.length
      ? [table("Releases", COLUMNS, items, { key: ({ name }) => name }), cursorPager(next)]
      : empty(
          "No releases yet",
          h("code", "tiletune release NAME CAMPAIGN"),
          " freezes a tuned table.",
        );
  const reading = read(["releases"], pick(["after"]), { topic: "releases" });
  return [pageHeading("Releases"), h(".panel", loaded(reading, list))];
}

// A release never changes, so rows of the first ones do not name their inputs.
function withInputs(row, { campaigns, targets }) {
  const measuredOn = campaigns[targets[row.target].campaign].inputs ? "user" : "spec";
  const error_inputs = row.error_inputs ?? (isRecorded(row.origin) ? "unknown" : measuredOn);
  return { ...row, error_inputs, approximate: error_inputs === "spec+gaussian+heavy-tailed" };
}

function rowsPanel(manifest) {
  const rows = manifest.rows.map((row) => withInputs(row, manifest));
  const shapes = rows.map(({ shape }) => shape);
  const shapeName = shapeNamer(shapes);
  const columns = [
    prose("Shape", ({ shape, own_shape_only: why }) => [
      shapeName(shape),
      why && [" ", badge("only this shape", "caution", why)],
    ]),
    prose("Device", ({ device, origin }) => [device, " ", originBadge(origin)]),
    numeric("Time", ({ ms }) => format.time(ms)),
    energyColumn(rows),
    footprintColumn(rows),
    ...errorColumns(),
    prose("Configuration", (row) => configChips(row)),
  ];
  return panel(
    "Rows",
    { span: 8, note: manifest.kernel },
    sharedShapeNote(shapes),
    longTable("Rows", columns, rows),
  );
}

export const releaseView = (name) => [
  pageHeading(
    name,
    h("a.button", { href: href(["compare"], { a: `release:${name}` }) }, "Compare"),
  ),
  loaded(read(["releases", name]), (manifest) =>
    h(
      ".grid",
      rowsPanel(manifest),
      panel("Tuned table", { span: 4 }, exportForm(["releases", name])),
    ),
  ),
];
