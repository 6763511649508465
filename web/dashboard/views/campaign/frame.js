// One campaign: its heading, its tabs, and the choice of shape and device that they share.
import { h } from "../../base/dom.js";
import { BRUSH_KEYS, cleared } from "../../base/filter.js";
import * as format from "../../base/format.js";
import { campaignHref, setHref } from "../../base/links.js";
import { change, href, pick, route } from "../../base/route.js";
import { shapeNamer } from "../../base/settings.js";
import { campaignTopic, read } from "../../base/store.js";
import { campaignActions } from "../../parts/actions.js";
import {
  failedShare,
  isActive,
  originBadge,
  progress,
  referenceBadge,
  stateBadge,
} from "../../parts/badges.js";
import { button, field, select } from "../../parts/controls.js";
import { energyObjective } from "../../parts/energy.js";
import { empty, facts, loaded, pageHeading } from "../../parts/panel.js";
import { sharedShapeNote } from "../../parts/settings.js";
import { exportTab } from "./export.js";
import { failuresTab } from "./failures.js";
import { parametersTab } from "./parameters.js";
import { rooflineTab } from "./roofline.js";
import { summaryTab } from "./summary.js";
import { trialsTab } from "./trials.js";

const TABS = [
  { path: undefined, label: "Summary", describe: summaryTab },
  { path: "parameters", label: "Parameters", describe: parametersTab },
  { path: "trials", label: "Trials", describe: trialsTab },
  { path: "failures", label: "Failures", describe: failuresTab },
  { path: "roofline", label: "Roofline", describe: rooflineTab, allTargets: true },
  { path: "export", label: "Export", describe: exportTab, allTargets: true },
];

// What a tab is given. `readTarget` reads a route of the chosen target, under the chosen budget.
function makeContext(campaign) {
  const { name, targets } = campaign;
  const wanted = route.query.target;
  const target = wanted ? targets.find(({ id }) => String(id) === wanted) : targets[0];
  const topic = campaignTopic(name);
  const { max_error } = route.query;
  return {
    campaign,
    target,
    budget: Number(max_error) >= 0 ? Number(max_error) : target?.max_error,
    shapeName: shapeNamer(targets.map(({ shape }) => shape)),
    readTarget: (what, query, slot) =>
      read(
        ["campaigns", name, "targets", target.id, what],
        { max_error, ...query },
        { topic, slot },
      ),
    tabHref: (tab, query) =>
      campaignHref(name, { ...pick(["target", "max_error", ...BRUSH_KEYS]), ...query }, tab),
  };
}

function heading(campaign) {
  const { name, state, message, waiting_for } = campaign;
  const running = state === "running";
  const imported = campaign.origin === "imported";
  return [
    pageHeading(
      [
        name,
        " ",
        stateBadge(state),
        " ",
        originBadge(campaign.origin),
        referenceBadge(campaign.checked_against),
      ],
      campaignActions(campaign),
      setHref(campaign) && h("a.button", { href: setHref(campaign) }, "Its set"),
      h("a.button", { href: href(["compare"], { a: `campaign:${name}` }) }, "Compare"),
    ),
    facts(
      [
        ["Kernel", h("span", { title: campaign.description }, campaign.kernel)],
        ["Trials", progress(campaign, isActive(campaign))],
        ["Failures", failedShare(campaign)],
        ["Gain", format.ratio(campaign.gain)],
        ["Time left", running && format.duration(campaign.seconds_left)],
        ["Rate", running && format.quantity(campaign.rate, "trials/s")],
        ["Workers", running && campaign.workers],
        ["Strategy", !imported && campaign.strategy],
        ["Timing", campaign.timing],
        ["Objective", energyObjective(campaign)],
        [imported ? "Imported" : "Started", format.date(campaign.created_at)],
      ],
      "strip",
    ),
    waiting_for && h("p.callout", `Waiting for ${waiting_for}`),
    message && h("p.callout", format.sentence(message)),
  ];
}

function moveAmongTabs(event) {
  const side = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
  const neighbour = side && event.target[side];
  neighbour?.focus();
  neighbour?.click();
}

const tabBar = (current, { tabHref }) =>
  h(
    "nav.tabs",
    { "aria-label": "Views of the campaign", onkeydown: moveAmongTabs },
    TABS.map((tab, i) =>
      h(
        "a",
        { href: tabHref(tab.path), "aria-current": tab === current, "data-keys": i + 1 },
        tab.label,
      ),
    ),
  );

function targetBar({ campaign, target, budget, shapeName }, tab) {
  const { targets } = campaign;
  const options = targets.map(({ id, shape, device_label }) => [
    id,
    `${shapeName(shape)} · ${device_label}`,
  ]);
  // Times and causes of failure belong to one target.
  const choose = (id) =>
    change({ target: id, ...cleared(["ms_from", "ms_to", "cause", "offset"]) });
  const chooser = [
    field("Shape and device", select("target", options, target.id, choose)),
    sharedShapeNote(targets.map(({ shape }) => shape)),
  ];
  const only = [h("strong", target.device_label), h("span.note", shapeName(target.shape))];
  return h(
    ".target-bar",
    !tab.allTargets && (targets.length > 1 ? chooser : only),
    route.query.max_error &&
      button(`Error budget ${format.budget(budget)}`, () => change({ max_error: null }), {
        class: "chip",
        title: `Return to the campaign's, ${format.budget(campaign.max_error)}`,
      }),
  );
}

function body(context, tab) {
  const { campaign, target } = context;
  const back = h("a", { href: campaignHref(campaign.name) }, "See its summary");
  if (!campaign.targets.length)
    return empty("Nothing has been measured yet", "Results appear here once a worker takes it.");
  if (!tab) return empty("A campaign has no such view", back);
  if (!target) return empty("This campaign has no such shape and device", back);
  return [targetBar(context, tab), h(".grid", { key: tab.label }, tab.describe(context))];
}

export function campaignView(name, tabPath) {
  const tab = TABS.find(({ path }) => path === tabPath);
  const reading = read(["campaigns", name, "overview"], {}, { topic: campaignTopic(name) });
  return loaded(reading, (campaign) => {
    const context = makeContext(campaign);
    return [heading(campaign), tabBar(tab, context), body(context, tab)];
  });
}
