// The best known configurations, across campaigns.
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { campaignHref, trialHref } from "../base/links.js";
import { pick } from "../base/route.js";
import { parseSettings, settingsText } from "../base/settings.js";
import { read } from "../base/store.js";
import { errorColumns } from "../parts/accuracy.js";
import { originBadge, provisionalBadge } from "../parts/badges.js";
import { field, queryInput, queryNumber, querySelect } from "../parts/controls.js";
import { empty, loaded, pageHeading } from "../parts/panel.js";
import { configChips } from "../parts/settings.js";
import { cursorPager, numeric, prose, table } from "../parts/table.js";

const COLUMNS = [
  prose("Kernel and shape", ({ kernel, shape }) => [
    h("strong", kernel),
    h(".note", settingsText(shape)),
  ]),
  prose("Device", ({ device, timing, differences }) => [
    device,
    h(".note", `${timing} timing`),
    differences.length > 0 && h(".note", `Ranked apart: ${differences.join("; ")}`),
  ]),
  numeric("Time", ({ campaign, winner, provisional }) => [
    h("a", { href: trialHref(campaign, winner.id) }, format.time(winner.ms)),
    winner.joules && h(".note", format.energy(winner.joules)),
    provisional && h("div", provisionalBadge()),
  ]),
  ...errorColumns(({ winner }) => winner),
  numeric("Gain", ({ gain }) => format.ratio(gain)),
  prose("Configuration", ({ winner }) => configChips(winner)),
  prose("Campaign", ({ campaign, target, origin, campaigns }) => [
    h("a", { href: campaignHref(campaign, { target, ...pick(["max_error"]) }) }, campaign),
    " ",
    originBadge(origin),
    campaigns > 1 && h(".note", `best of ${campaigns}`),
  ]),
];

const anyOr = (names = []) => [["", "Any"], ...names.map((name) => [name])];
const checkShape = (text) => settingsText(parseSettings(text), undefined, ",");

export function bestView() {
  const query = { ...pick(["kernel", "device", "shape", "max_error", "after"]), limit: 50 };
  const reading = read(["best"], query, { topic: "campaigns" });
  const list = ({ items, next }) => [
    items.length
      ? table("Best known", COLUMNS, items, { key: ({ target }) => target })
      : empty("No winner matches", "Name fewer keys of the shape, or loosen the budget."),
    cursorPager(next),
  ];
  return [
    pageHeading(
      "Best known",
      field("Kernel", querySelect("kernel", anyOr(reading.data?.kernels))),
      field("Device", querySelect("device", anyOr(reading.data?.devices))),
      field("Shape", queryInput("shape", checkShape, { placeholder: "key=value, key=value" })),
      field("Error budget", queryNumber("max_error", { placeholder: "their own" })),
    ),
    h(".panel", loaded(reading, list)),
  ];
}
