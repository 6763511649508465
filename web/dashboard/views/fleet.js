// The workers, and the queue of campaigns.
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { campaignHref } from "../base/links.js";
import { pick } from "../base/route.js";
import { read } from "../base/store.js";
import { campaignActions } from "../parts/actions.js";
import { badge, stateBadge } from "../parts/badges.js";
import { empty, facts, loaded, pageHeading, panel } from "../parts/panel.js";
import { readSession } from "../parts/session.js";
import { cursorPager, numeric, prose, table } from "../parts/table.js";
import { CAMPAIGN_COLUMNS } from "./campaigns.js";

const clock = ({ clock_mhz, device }) => [
  format.exactly(clock_mhz, "MHz"),
  clock_mhz != null &&
    device?.max_sm_mhz &&
    h("span.muted", ` of ${format.count(device.max_sm_mhz)}`),
];

const flags = ({ flag, slowdown, compile_only }) => [
  flag && stateBadge(flag),
  flag === "slow" && slowdown != null && ` ${format.ratio(slowdown)} the fastest's time`,
  compile_only && badge("compile only"),
  !flag && !compile_only && format.NONE,
];

const WORKER_COLUMNS = [
  prose("Worker", ({ name }) => name),
  prose("Device", ({ device }) =>
    device
      ? [device.name, device.driver && h("span.muted", ` driver ${device.driver}`)]
      : format.NONE,
  ),
  { title: "State", cell: ({ state }) => stateBadge(state) },
  prose("Campaign", ({ campaign }) =>
    campaign ? h("a", { href: campaignHref(campaign) }, campaign) : format.NONE,
  ),
  numeric("Rate", ({ rate }) => format.quantity(rate, "trials/s")),
  numeric("Trials", ({ trials }) => format.count(trials)),
  numeric("Builds", ({ builds }) => format.count(builds)),
  numeric("SM clock", clock),
  { title: "Flags", cell: flags },
  numeric("Connected", ({ connected_seconds }) => format.duration(connected_seconds)),
];

const QUEUE_COLUMNS = [
  CAMPAIGN_COLUMNS.name,
  CAMPAIGN_COLUMNS.state,
  CAMPAIGN_COLUMNS.kernel,
  numeric("Priority", ({ priority }) => format.count(priority)),
  numeric("Workers", ({ workers }) => format.count(workers)),
  CAMPAIGN_COLUMNS.trials,
  CAMPAIGN_COLUMNS.left,
  numeric("Actions", campaignActions),
];

function workerList({ items, next }) {
  if (!items.length)
    return readSession().data.fleet
      ? empty(
          "No worker is connected",
          "Start one with ",
          h("code", "tiletune worker --connect ENDPOINT"),
          ".",
        )
      : empty("No fleet is running", h("code", "tiletune serve"), " starts one on these results.");
  const byName = items.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const rate = items.reduce((sum, worker) => sum + worker.rate, 0);
  return [
    facts(
      [
        ["Connected", format.count(items.length)],
        ["Working", format.count(items.filter(({ state }) => state === "working").length)],
        ["Flagged", format.count(items.filter(({ flag }) => flag).length)],
        ["Rate", format.quantity(rate, "trials/s")],
      ],
      "strip",
    ),
    table("Workers", WORKER_COLUMNS, byName, {
      key: ({ coordinator, name }) => `${coordinator} ${name}`,
    }),
    cursorPager(next),
  ];
}

function queue({ items }) {
  if (!items.length) return empty("The queue is empty");
  const inTurn = items.toSorted((a, b) => (b.priority ?? 0) - (a.priority ?? 0) || a.id - b.id);
  return table("Queue", QUEUE_COLUMNS, inTurn, { key: ({ id }) => id });
}

export function fleetView() {
  const workers = read(["workers"], { ...pick(["after"]), limit: 1000 }, { topic: "workers" });
  const waiting = read(
    ["overview"],
    { state: "queued,running,paused", limit: 1000 },
    { topic: "campaigns" },
  );
  return [
    pageHeading("Fleet", h("a.button.primary", { href: "#/submit" }, "New campaign")),
    h(
      ".grid",
      panel("Queue", { note: "Highest priority first" }, loaded(waiting, queue)),
      panel("Workers", {}, loaded(workers, workerList)),
    ),
  ];
}
