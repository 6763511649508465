// Two campaigns, releases or devices, row by row.
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { trialHref } from "../base/links.js";
import { change, pick, route } from "../base/route.js";
import { differingNames, settingsText, shapeNamer, valueText } from "../base/settings.js";
import { read } from "../base/store.js";
import { errorWithInputs } from "../parts/accuracy.js";
import { badge, originBadge, provisionalBadge, stateBadge } from "../parts/badges.js";
import { button, field, queryNumber, select } from "../parts/controls.js";
import { empty, figures, loaded, pageHeading, panel } from "../parts/panel.js";
import { sharedShapeNote } from "../parts/settings.js";
import { longTable, numeric, prose } from "../parts/table.js";

const other = (side) => (side === "a" ? "b" : "a");

function sources(campaigns, releases) {
  const named =
    (kind) =>
    ({ name, kernel }) => ({
      value: `${kind}:${name}`,
      label: `${name} (${kernel} ${kind})`,
      kernel,
    });
  return [...campaigns.items.map(named("campaign")), ...releases.items.map(named("release"))];
}

function deviceChooser(side, comparison) {
  const choose = (device) =>
    change({
      [`${side}_device`]: device,
      [`${other(side)}_device`]:
        device && (route.query[`${other(side)}_device`] ?? comparison[other(side)].devices[0]),
    });
  const options = [["", "matching devices"], ...comparison[side].devices.map((label) => [label])];
  return field(
    "on",
    select(`${side}_device`, options, route.query[`${side}_device`] ?? "", choose, {
      "aria-label": `Device of ${side.toUpperCase()}`,
    }),
  );
}

function choosers(all, comparison) {
  const { a, b, a_device, b_device } = route.query;
  const kernelOf = (source) => all.find(({ value }) => value === source)?.kernel;
  const suits = (source, first) => !kernelOf(first) || kernelOf(source) === kernelOf(first);
  const choose = (side) => (source) =>
    change({ b: suits(b, source) ? b : null, [side]: source, a_device: null, b_device: null });
  const chooser = (side, choices) => {
    const options = [["", "Choose…"], ...choices.map(({ value, label }) => [value, label])];
    return h(
      ".tools",
      field(side.toUpperCase(), select(side, options, route.query[side] ?? "", choose(side))),
      comparison && deviceChooser(side, comparison),
    );
  };
  const budget = comparison && format.budget(comparison.a.max_error);
  return h(
    ".target-bar",
    chooser("a", all),
    chooser(
      "b",
      all.filter(({ value }) => suits(value, a)),
    ),
    field("Error budget", queryNumber("max_error", { placeholder: budget })),
    button("Swap", () => change({ a: b, b: a, a_device: b_device, b_device: a_device })),
  );
}

function verdict({ a, b, speedup, within_noise }) {
  if (speedup == null) return badge(a ? "only in A" : b ? "only in B" : "no winner");
  return within_noise ? badge("within noise") : stateBadge(speedup > 1 ? "faster" : "slower");
}

// Grows from the middle: to the right where B is faster.
function speedupBar({ speedup, within_noise }, widest) {
  if (speedup == null) return null;
  const half = (50 * Math.log(speedup)) / widest;
  const style = { left: `${50 + Math.min(0, half)}%`, width: `${Math.abs(half)}%` };
  return h(
    "span.diverging",
    h("span", { class: within_noise ? "" : half > 0 ? "faster" : "slower", style }),
  );
}

function configDifference({ a, b, same_config }) {
  if (!a || !b) return null;
  if (same_config) return h("span.muted", "same");
  const shown = ({ config }, name) => (name in config ? valueText(config[name]) : format.NONE);
  const step = (name) => [
    h("span.setting", h("span", `${name} `), `${shown(a, name)} → ${shown(b, name)}`),
    " ",
  ];
  return h("span.settings", differingNames([a.config, b.config]).map(step));
}

function rowTable(comparison) {
  const { rows } = comparison;
  const shapeName = shapeNamer(rows.map(({ shape }) => shape));
  const widest = Math.max(0.1, ...rows.map(({ speedup }) => Math.abs(Math.log(speedup ?? 1))));
  const timeOf = (side) => (row) => {
    const { kind, name } = comparison[side];
    if (!row[side]) return format.NONE;
    const { id, ms, provisional } = row[side];
    const props = { title: `95% interval ${format.interval(row[side])}` };
    const link = kind === "campaign" && id != null;
    return [
      provisional && [provisionalBadge(), " "],
      h(
        link ? "a" : "span",
        { ...props, href: link ? trialHref(name, id) : null },
        format.time(ms),
      ),
    ];
  };
  const devices = ({ a, b }) => [...new Set([a?.device, b?.device].filter(Boolean))].join(" → ");
  const columns = [
    prose("Shape", ({ shape }) => h("span", { title: settingsText(shape) }, shapeName(shape))),
    prose("Device", devices),
    numeric("A", timeOf("a")),
    numeric("B", timeOf("b")),
    numeric("Speed of B", (row) => [
      h("strong", format.ratio(row.speedup)),
      speedupBar(row, widest),
    ]),
    { title: "B is", cell: verdict },
    numeric("Error of A", ({ a }) => errorWithInputs(a)),
    numeric("Error of B", ({ b }) => errorWithInputs(b)),
    prose("Configuration, A → B", (row) => [
      configDifference(row),
      row.differences.length > 0 && h(".note", `They differ in: ${row.differences.join("; ")}`),
    ]),
  ];
  return longTable("Comparison", columns, rows);
}

function result(comparison) {
  const { rows } = comparison;
  if (!rows.length) return empty("Neither has any rows");
  const paired = rows.filter(({ speedup }) => speedup != null);
  const clear = paired.filter(({ within_noise }) => !within_noise);
  const faster = clear.filter(({ speedup }) => speedup > 1).length;
  const side = ({ name, origin }) => [name, " ", originBadge(origin)];
  return h(
    ".stack",
    figures([
      ["A", side(comparison.a)],
      ["B", side(comparison.b)],
      ["Speed of B, geometric mean", format.ratio(comparison.speedup)],
      ["Faster", faster],
      ["Slower", clear.length - faster],
      ["Within noise", paired.length - clear.length],
      ["Unpaired", rows.length - paired.length],
    ]),
    !paired.length &&
      h(
        "p.callout",
        "No shape is on the same device in both. Choose two devices to pair rows by shape alone.",
      ),
    sharedShapeNote(rows.map(({ shape }) => shape)),
    rowTable(comparison),
  );
}

export function compareView() {
  const query = pick(["a", "b", "a_device", "b_device", "max_error"]);
  const comparison = query.a && query.b && read(["compare"], query, { topic: "campaigns" });
  const lists = [read(["overview"], { limit: 1000 }), read(["releases"], { limit: 1000 })];
  const hint =
    "Each is a campaign or a release. To compare two devices, choose the same one twice.";
  return [
    pageHeading("Compare"),
    loaded(lists, (...both) => choosers(sources(...both), comparison?.data)),
    panel(
      "Row by row",
      {},
      comparison ? loaded(comparison, result) : empty("Choose A and B", hint),
    ),
  ];
}
