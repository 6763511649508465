// A target's winner, frontier and history, and the winners of all the campaign's targets.
import { h } from "../../base/dom.js";
import * as format from "../../base/format.js";
import { campaignHref } from "../../base/links.js";
import { route } from "../../base/route.js";
import { read } from "../../base/store.js";
import { energyChart } from "../../charts/energy.js";
import { frontierChart } from "../../charts/frontier.js";
import { historyChart } from "../../charts/history.js";
import { previewPicture } from "../../charts/preview.js";
import { errorColumns } from "../../parts/accuracy.js";
import {
  failedShare,
  isActive,
  isRecorded,
  progress,
  provisionalBadge,
  stateBadge,
} from "../../parts/badges.js";
import { field, querySelect } from "../../parts/controls.js";
import { energyColumn, energyObjective } from "../../parts/energy.js";
import { downloadButton } from "../../parts/notices.js";
import { empty, loaded, panel } from "../../parts/panel.js";
import { longTable, numeric, prose } from "../../parts/table.js";
import { budgetControls } from "./budget.js";
import { contenders, winnerCard } from "./winner.js";

function headerButton({ campaign, budget }) {
  const byShape = campaign.max_error == null && !route.query.max_error;
  const query = {
    format: "header",
    max_error: byShape ? null : budget,
    allow_replayed: isRecorded(campaign.origin) ? "true" : null,
  };
  return downloadButton("Download header", ["campaigns", campaign.name, "export"], query, {
    class: "primary",
    title: `Every shape's winner under ${byShape ? "its own" : "this"} budget`,
  });
}

function frontier(context, points, choice) {
  return [
    frontierChart(context.campaign.name, points, choice, context.budget),
    h(".budget", budgetControls(context, choice.frontier), headerButton(context)),
    isRecorded(context.campaign.origin) &&
      !points.error.some(Boolean) &&
      h("p.note", "The recording holds no errors, so every trial meets every budget."),
    points.ms.some((ms, i) =>
      choice.frontier.some((row) => ms < row.ms && points.error[i] <= row.error),
    ) &&
      h(
        "p.note",
        "Finalists are timed again, side by side. A trial below the frontier has only its time from the search.",
      ),
    choice.winner &&
      !choice.exported &&
      h("p.note", "This winner has not been checked as a finalist, so the header leaves it out."),
  ];
}

// What the spec has pictured of the winner, which changes as the slider moves.
function winnerPreviews({ campaign: { name }, target }, winner) {
  if (!winner) return [];
  const trial = read(["campaigns", name, "trials", winner.id], {}, { slot: `winner ${target.id}` });
  return trial.data?.details.previews ?? [];
}

function historyPanel({ campaign, readTarget }, points, span) {
  const over = route.query.over === "seconds" ? "seconds" : "trial";
  const choices = [
    ["", "Trials"],
    ["seconds", "Time"],
  ];
  return panel(
    "Best so far",
    {
      span,
      note: "The line follows the search's own timings",
      tools: field("Over", querySelect("over", choices)),
    },
    loaded([readTarget("history"), points], (history, sample) =>
      history.steps.length
        ? historyChart(campaign.name, history, sample, over)
        : empty("No trial is within the budget"),
    ),
  );
}

const energyPanel = ({ campaign }, points, choice) =>
  energyObjective(campaign) &&
  panel(
    "Speed and energy",
    { note: "Trials that are too slow to win are not measured" },
    loaded([points, choice], (sample, chosen) =>
      sample.joules.some(Boolean)
        ? energyChart(campaign, sample, chosen)
        : empty("No energy has been measured yet"),
    ),
  );

function targetsPanel({ campaign, target, shapeName }) {
  const { name, targets } = campaign;
  const underWay = isActive(campaign);
  const link = ({ id }) => campaignHref(name, { target: id, max_error: route.query.max_error });
  const rate = (title, field, unit) =>
    targets.some((row) => row[field]) && numeric(title, (row) => format.quantity(row[field], unit));
  const columns = [
    prose("Shape", (row) =>
      h("a", { href: link(row), onclick: () => scrollTo(0, 0) }, shapeName(row.shape)),
    ),
    prose("Device", ({ device_label }) => device_label),
    underWay && { title: "Phase", cell: ({ phase }) => phase && stateBadge(phase) },
    numeric("Trials", (row) => progress(row, underWay)),
    numeric("Failures", failedShare),
    numeric("Winner", (row) => [
      row.provisional && provisionalBadge(),
      " ",
      format.time(row.winner?.ms),
    ]),
    energyColumn(targets, { of: ({ winner }) => winner }),
    campaign.max_error == null && numeric("Budget", (row) => format.budget(row.max_error)),
    ...errorColumns(({ winner }) => winner),
    rate("Throughput", "tflops", "TFLOP/s"),
    rate("Bandwidth", "gb_per_s", "GB/s"),
    numeric("Gain", ({ gain }) => h("strong", format.ratio(gain))),
  ];
  return panel(
    "All shapes and devices",
    { note: `Under the campaign's budget, ${format.budget(campaign.max_error)}` },
    longTable("Targets", columns, targets, {
      key: ({ id }) => id,
      marked: (row) => row === target,
    }),
  );
}

function nothingSound({ target: { failed }, tabHref }) {
  const why = h("a", { href: tabHref("failures") }, "See why they failed");
  const hint = failed
    ? [`${format.plural(failed, "trial")} failed. `, why]
    : "The first will appear here.";
  return panel("Winner", {}, empty("No sound trials", hint));
}

function chosenTargetPanels(context) {
  const { name } = context.campaign;
  const choice = context.readTarget("winner");
  if (choice.data?.frontier.length === 0) return nothingSound(context);
  // No budget changes which trials are sound, so the slider need not fetch them again.
  const points = context.readTarget("points", { max_error: null });
  const [preview] = winnerPreviews(context, choice.data?.winner);
  const { total, id: drawn } = points.data ?? {};
  const aim = context.campaign.objective === "energy" ? "Least energy" : "Fastest";
  const sampled =
    total > drawn?.length && `${format.count(drawn.length)} of ${format.count(total)} drawn`;
  return [
    panel(
      "Winner",
      { span: 4, note: `${aim} with an error within ${format.budget(context.budget)}` },
      loaded(choice, (data) => winnerCard(name, data)),
    ),
    panel(
      "Speed-error frontier",
      { span: 8, note: sampled },
      loaded([points, choice], (...data) => frontier(context, ...data)),
    ),
    energyPanel(context, points, choice),
    preview &&
      panel(
        preview.title || preview.name,
        { span: 4, note: "Of the winner" },
        previewPicture(preview),
      ),
    historyPanel(context, points, preview ? 8 : 12),
    panel(
      "Contenders",
      { note: "The winner, its ties, the frontier and the default" },
      loaded(choice, (data) => contenders(name, data)),
    ),
  ];
}

export const summaryTab = (context) => [
  chosenTargetPanels(context),
  context.campaign.targets.length > 1 && targetsPanel(context),
];
