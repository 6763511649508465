// A set of campaigns: where its program's time goes, and what each kernel gained.
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { campaignHref, trialHref } from "../base/links.js";
import { route } from "../base/route.js";
import { settingsText, shapeNamer } from "../base/settings.js";
import { read } from "../base/store.js";
import { badge, bar, stateBadge } from "../parts/badges.js";
import { field, querySelect } from "../parts/controls.js";
import { downloadButton } from "../parts/notices.js";
import { empty, figures, loaded, pageHeading, panel } from "../parts/panel.js";
import { configChanges, settingChips } from "../parts/settings.js";
import { longTable, numeric, prose, table } from "../parts/table.js";

const MOST_DISAGREEING = 100;

const kernelLink = ({ campaign, kernel }, query) =>
  h("a.name", { href: campaignHref(campaign, query) }, kernel);

const TIMES = [
  numeric("Calls", ({ calls }) => format.count(calls)),
  numeric("Before", ({ before_ms }) => format.time(before_ms || null)),
  numeric("Tuned", ({ ms }) => format.time(ms || null)),
  numeric("Gain", ({ before_ms, ms }) =>
    h("strong", format.ratio(before_ms && ms ? before_ms / ms : null)),
  ),
];

// A campaign that has measured nothing on the device has only its state.
function kernelsPanel(states, kernels) {
  const stateOf = new Map(states.map((state) => [state.campaign, state]));
  const measured = new Set(kernels.map(({ campaign }) => campaign));
  const rows = [
    ...kernels.map((kernel) => ({ ...kernel, ...stateOf.get(kernel.campaign) })),
    ...states.filter(({ campaign }) => !measured.has(campaign)),
  ];
  const gaps = ({ untried, without_winner, not_compiled_ahead }) => [
    not_compiled_ahead && [" ", badge("not compiled ahead", "caution", not_compiled_ahead)],
    untried > 0 && [" ", badge(`${format.count(untried)} of the shortlist untried`, "caution")],
    without_winner > 0 && [" ", badge(`${format.count(without_winner)} with no winner`, "caution")],
  ];
  const columns = [
    prose("Kernel", (row) => [
      kernelLink(row),
      gaps(row),
      row.state === "failed" && h(".note", row.message),
    ]),
    { title: "State", cell: ({ state }) => stateBadge(state) },
    numeric("Share of the time", ({ share }) =>
      share ? h("span.progress", format.percent(share), bar(share)) : format.NONE,
    ),
    ...TIMES,
    numeric("Trials", ({ trials }) => format.count(trials)),
  ];
  return panel(
    "Where the time goes",
    { note: "Calls × time, before and after tuning" },
    table("Kernels", columns, rows, { key: ({ campaign }) => campaign }),
  );
}

function winnerCell({ config, incumbent }) {
  if (!config) return h("span.muted", "No checked winner");
  return incumbent
    ? configChanges({ config }, { config: incumbent }, "The author's best")
    : settingChips(config);
}

function keysPanel(kernels) {
  const rows = kernels.flatMap(({ campaign, kernel, keys }) => {
    const shapeName = shapeNamer(keys.flatMap(({ shapes }) => shapes));
    return keys.map((key) => ({ ...key, campaign, kernel, shapeName }));
  });
  rows.sort((a, b) => b.ms - a.ms);
  const columns = [
    prose("Kernel", (row) => kernelLink(row, { target: row.target })),
    prose("Shapes", ({ shapes, shapeName }) => [
      shapeName(shapes[0]),
      shapes.length > 1 && h("span.muted", ` and ${format.count(shapes.length - 1)} more`),
    ]),
    ...TIMES,
    prose("Winner", winnerCell),
  ];
  return panel(
    "Winners",
    { note: "With a shortlist, only what differs from the author's best" },
    longTable("Winners", columns, rows),
  );
}

function disagreeingPanel(kernels) {
  const rows = kernels.flatMap(({ campaign, kernel, disagreeing }) =>
    disagreeing.map((row) => ({ ...row, campaign, kernel })),
  );
  const columns = [
    prose("Kernel", (row) => kernelLink(row)),
    prose("Shape", ({ shape }) => settingsText(shape)),
    prose("Configuration", ({ config }) => settingChips(config)),
    prose("Fault", ({ campaign, trial, message }) =>
      h("a", { href: trialHref(campaign, trial) }, message),
    ),
  ];
  const isCut = rows.length > MOST_DISAGREEING;
  return (
    rows.length > 0 &&
    panel(
      "Listed configurations that disagree",
      { note: isCut && `The first ${MOST_DISAGREEING} of ${format.count(rows.length)}` },
      table("Disagreeing", columns, rows.slice(0, MOST_DISAGREEING)),
    )
  );
}

function describe({ name, devices, states, formats }) {
  const shown = devices.find(({ device }) => device === route.query.device) ?? devices[0];
  const choices = devices.map(({ device }, i) => [i ? device : "", device]);
  const heading = pageHeading(
    name,
    devices.length > 1 && field("Device", querySelect("device", choices)),
    shown &&
      formats.map((one) =>
        downloadButton(`Download the ${one} table`, ["sets", name, "export"], { format: one }),
      ),
  );
  if (!shown)
    return [
      heading,
      empty("Nothing has been measured yet", "Results appear here once a worker takes it."),
      h(".grid", kernelsPanel(states, [])),
    ];
  const totals = figures([
    ["Before", format.time(shown.before_ms || null)],
    ["Tuned", format.time(shown.ms || null)],
    ["Gain", format.ratio(shown.gain)],
    ["Kernels", format.count(states.length)],
  ]);
  return [
    heading,
    h(
      ".grid",
      panel("All calls", { note: shown.device }, totals),
      kernelsPanel(states, shown.kernels),
      disagreeingPanel(shown.kernels),
      keysPanel(shown.kernels),
    ),
  ];
}

export const setView = (name) => loaded(read(["sets", name], {}, { topic: "campaigns" }), describe);
