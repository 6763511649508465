// The list of campaigns.
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { campaignHref, setHref } from "../base/links.js";
import { pick, route } from "../base/route.js";
import { read } from "../base/store.js";
import { failedShare, isActive, originBadge, progress, stateBadge } from "../parts/badges.js";
import { field, querySearch, querySelect } from "../parts/controls.js";
import { empty, loaded, pageHeading } from "../parts/panel.js";
import { cursorPager, numeric, prose, table } from "../parts/table.js";

const STATES = [
  ["", "Any"],
  ["queued,running,paused", "Under way"],
  ...["queued", "running", "paused", "done", "failed", "cancelled", "stopped"].map((state) => [
    state,
    format.sentence(state),
  ]),
];

export const CAMPAIGN_COLUMNS = {
  name: prose("Campaign", (campaign) => [
    h("a.name", { href: campaignHref(campaign.name) }, campaign.name),
    " ",
    originBadge(campaign.origin),
    setHref(campaign) && h("a.badge", { href: setHref(campaign), title: "All of its set" }, "set"),
    (campaign.waiting_for || campaign.state === "failed") &&
      h(".note", campaign.waiting_for ? `Waiting for ${campaign.waiting_for}` : campaign.message),
  ]),
  state: { title: "State", cell: ({ state }) => stateBadge(state) },
  kernel: { title: "Kernel", cell: ({ kernel }) => kernel },
  trials: numeric("Trials", (campaign) => progress(campaign, isActive(campaign))),
  left: numeric("Time left", ({ seconds_left }) => format.duration(seconds_left)),
};

const COLUMNS = [
  CAMPAIGN_COLUMNS.name,
  CAMPAIGN_COLUMNS.state,
  CAMPAIGN_COLUMNS.kernel,
  prose("Devices", ({ devices }) => devices.join(", ") || format.NONE),
  numeric("Shapes", ({ shape_count }) => format.count(shape_count)),
  CAMPAIGN_COLUMNS.trials,
  CAMPAIGN_COLUMNS.left,
  numeric("Gain", ({ gain }) => h("strong", format.ratio(gain))),
  numeric("Failures", failedShare),
  numeric("Started", ({ created_at }) => h("span.muted", format.date(created_at))),
];

function nothing() {
  if (route.query.search || route.query.state || route.query.after)
    return empty("No campaign matches", h("a", { href: "#/campaigns" }, "Show all"));
  return empty(
    "No campaigns yet",
    "Run ",
    h("code", "tiletune tune KERNEL"),
    ", or ",
    h("a", { href: "#/submit" }, "submit a built-in kernel"),
    ". It appears here as it runs.",
  );
}

export function campaignsView() {
  const query = { ...pick(["search", "state", "after"]), limit: 50 };
  return [
    pageHeading(
      "Campaigns",
      field("Search", querySearch("search", "Name or kernel")),
      field("State", querySelect("state", STATES)),
      h("a.button.primary", { href: "#/submit" }, "New campaign"),
    ),
    h(
      ".panel",
      loaded(read(["overview"], query, { topic: "campaigns" }), ({ items, next }) =>
        items.length
          ? [table("Campaigns", COLUMNS, items, { key: ({ id }) => id }), cursorPager(next)]
          : nothing(),
      ),
    ),
  ];
}
