// Which view a path shows.
import { h } from "../base/dom.js";
import { empty } from "../parts/panel.js";
import { bestView } from "./best.js";
import { campaignView } from "./campaign/frame.js";
import { campaignsView } from "./campaigns.js";
import { compareView } from "./compare.js";
import { fleetView } from "./fleet.js";
import { releasesView, releaseView } from "./releases.js";
import { setView } from "./set.js";
import { submitView } from "./submit.js";
import { trialView } from "./trial.js";

const LISTS = new Map([
  ["campaigns", ["Campaigns", campaignsView]],
  ["compare", ["Compare", compareView]],
  ["best", ["Best known", bestView]],
  ["releases", ["Releases", releasesView]],
  ["fleet", ["Fleet", fleetView]],
  ["submit", ["New campaign", submitView]],
]);

const unknownView = () =>
  empty("There is no such page", h("a", { href: "#/campaigns" }, "See the campaigns"));

function titleAndView([section, name, tab, trial]) {
  if (section === "campaigns" && tab === "trials" && trial)
    return [`Trial ${trial} of ${name}`, () => trialView(name, trial)];
  if (section === "campaigns" && name) return [name, () => campaignView(name, tab)];
  if (section === "sets" && name) return [name, () => setView(name)];
  if (section === "releases" && name) return [name, () => releaseView(name)];
  return LISTS.get(section) ?? ["Not found", unknownView];
}

// A campaign's tabs are one `page`, so moving between them keeps the focus and the scroll position.
export function chooseView([section = "campaigns", ...rest]) {
  const [title, describe] = titleAndView([section, ...rest]);
  return { section, title, describe, page: `${section} ${title}` };
}
