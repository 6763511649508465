// All that is known of one trial.
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { campaignHref } from "../base/links.js";
import { pick } from "../base/route.js";
import { settingsText } from "../base/settings.js";
import { campaignTopic, read } from "../base/store.js";
import { previewPicture } from "../charts/preview.js";
import { samplesChart } from "../charts/samples.js";
import { approximateBadge } from "../parts/accuracy.js";
import { badge, originBadge, referenceBadge, stateBadge } from "../parts/badges.js";
import { button } from "../parts/controls.js";
import { act } from "../parts/notices.js";
import { empty, facts, loaded, pageHeading, panel } from "../parts/panel.js";
import { configChips } from "../parts/settings.js";
import { numeric, table } from "../parts/table.js";

const log = (text) => h("pre", { tabindex: 0 }, text);

// A detail in words, whatever its type; null if it is absent.
function said(value, unit) {
  if (value == null) return null;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return unit ? format.exactly(value, unit) : format.count(value);
  return Array.isArray(value) ? value.join(", ") || "none" : `${value}`;
}

function factsPanel(title, pairs, whenNone) {
  const any = pairs.some(([, value]) => value != null);
  return panel(title, { span: 4 }, any ? facts(pairs) : h("p.muted", whenNone));
}

const accuracyPanel = ({ error, row_error, element_error, error_inputs, details }) =>
  factsPanel(
    "Relative error",
    [
      ["Whole output", error, format.error(error)],
      ["Worst row", row_error, format.error(row_error)],
      ["Worst element", element_error, format.error(element_error)],
      ["Measured on", error, format.inputs(error_inputs)],
    ].map(([label, value, text]) => [label, value == null || details.error_unknown ? null : text]),
    "It was not measured.",
  );

const binaryPanel = ({ details }) =>
  factsPanel(
    "Binary",
    [
      ["Registers a thread", said(details.registers)],
      ["Spills", said(details.spill_bytes, "bytes")],
      ["wgmma serialised", said(details.wgmma_serialized)],
      ["Compile time", details.compile_ms == null ? null : format.time(details.compile_ms)],
      ["From the cache", said(details.cached)],
      ["Compiled by", said(details.compiled_by)],
      ["Same binary as", said(details.same_as)],
    ],
    "Nothing is known of it.",
  );

const conditionsPanel = ({ details, worker, target: { device } }) =>
  factsPanel("Clocks and conditions", [
    ["SM clock", said(details.sm_mhz, "MHz")],
    ["Memory clock", said(details.memory_mhz, "MHz")],
    ["Throttled", said(details.throttled)],
    ["Other processes", said(details.foreign_processes)],
    [
      "Waiting for a core",
      details.waiting_share == null ? null : format.percent(details.waiting_share),
    ],
    ["Timed again", said(details.retimed)],
    ["Disturbed", said(details.disturbed)],
    ["Worker", worker],
    ["Compiler", device.compiler || null],
    ["Driver", device.driver || null],
  ]);

function metricsPanel({ details: { metrics } }) {
  const pairs = Object.entries(metrics ?? {}).map(([name, value]) => [
    name,
    `${+value.toPrecision(6)}`,
  ]);
  return pairs.length > 0 && panel("Other numbers in the file", {}, facts(pairs, "strip"));
}

function commandPanel({ command, origin }) {
  if (!command)
    return panel(
      "Repeat it",
      {},
      h("p.muted", `This trial was ${origin}, and cannot be run again.`),
    );
  const copy = () =>
    act("copy", async () => {
      if (!navigator.clipboard) throw new Error("this browser allows copying only over HTTPS");
      await navigator.clipboard.writeText(command);
      return "Copied";
    });
  return panel("Repeat it", { tools: button("Copy", copy) }, log(command));
}

const failurePanel = ({ status, message }) =>
  message && panel(status === "compile_error" ? "Compiler log" : "Why it failed", {}, log(message));

function logPanel({ status, details }) {
  const text = details.compiler_log ?? details.warnings?.join("\n");
  return text && status !== "compile_error" && panel("Compiler log", {}, log(text));
}

const MEASUREMENT_COLUMNS = [
  {
    title: "Stage",
    cell: ({ stage, round }) => (stage === "final" ? `final, round ${round}` : stage),
  },
  { title: "Status", cell: ({ status }) => stateBadge(status) },
  numeric("Time", ({ ms }) => format.time(ms)),
  numeric("95% interval", format.interval),
  numeric("Error", ({ error }) => format.error(error)),
  { title: "Worker", cell: ({ worker }) => worker ?? format.NONE },
  numeric("When", ({ created_at }) => format.date(created_at)),
];

function pictures(trial) {
  const { samples, previews = [], preview_error } = trial.details;
  const timings = samples?.length ? samplesChart(trial) : empty("No samples were kept");
  return [
    trial.ms != null &&
      panel(
        "Samples",
        { span: previews.length ? 8 : 12, note: samples && format.count(samples.length) },
        timings,
      ),
    previews.map((preview) =>
      panel(preview.title || preview.name, { span: 4 }, previewPicture(preview)),
    ),
    preview_error && panel("Preview", {}, h("p.muted", format.sentence(preview_error))),
  ];
}

function describe(name, trial) {
  const { target } = trial;
  const query = { target: target.id, ...pick(["max_error"]) };
  return [
    h(
      "nav.crumbs",
      { "aria-label": "The way here" },
      h("a", { href: campaignHref(name, query) }, name),
      " / ",
      h("a", { href: campaignHref(name, query, "trials") }, "Trials"),
    ),
    pageHeading([
      `Trial ${trial.id} `,
      stateBadge(trial.status),
      " ",
      trial.finalist && badge("finalist"),
      " ",
      approximateBadge(trial),
      " ",
      originBadge(trial.origin),
      referenceBadge(trial.details.checked_against),
    ]),
    facts(
      [
        ["Time", trial.ms && h("strong", format.time(trial.ms))],
        ["95% interval", trial.ms_low && format.interval(trial)],
        ["Brief", trial.brief_ms && format.time(trial.brief_ms)],
        ["Sustained", trial.sustained_ms && format.time(trial.sustained_ms)],
        ["Energy", trial.ms && trial.details.joules && format.energy(trial.details.joules)],
        ["Its interval", trial.ms && trial.details.joules && format.energyInterval(trial.details)],
        ["Power", trial.ms && trial.details.watts && format.quantity(trial.details.watts, "W")],
        ["Footprint", trial.details.footprint_bytes && format.bytes(trial.details.footprint_bytes)],
        ["Throughput", trial.tflops && format.quantity(trial.tflops, "TFLOP/s")],
        ["Bandwidth", trial.gb_per_s && format.quantity(trial.gb_per_s, "GB/s")],
        ["Device", target.device.name],
        ["Shape", settingsText(target.shape)],
      ],
      "strip",
    ),
    trial.details.own_shape_only &&
      h("p.callout", `It serves only its own shape: ${trial.details.own_shape_only}`),
    h(
      ".grid",
      panel("Configuration", {}, configChips(trial)),
      pictures(trial),
      failurePanel(trial),
      accuracyPanel(trial),
      binaryPanel(trial),
      conditionsPanel(trial),
      metricsPanel(trial),
      logPanel(trial),
      commandPanel(trial),
      panel("Measurements", {}, table("Measurements", MEASUREMENT_COLUMNS, trial.measurements)),
    ),
  ];
}

export const trialView = (name, id) =>
  loaded(read(["campaigns", name, "trials", id], {}, { topic: campaignTopic(name) }), (trial) =>
    describe(name, trial),
  );
