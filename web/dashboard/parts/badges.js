// Small marks. Each says in words what its colour says.
import { h } from "../base/dom.js";
import { count, percent, words } from "../base/format.js";

const TONES = {
  good: ["ok", "done", "faster"],
  active: ["running", "working", "search", "finals", "baseline"],
  caution: ["inaccurate", "paused", "stopped", "draining", "slow", "shared"],
  bad: ["failed", "wrong", "compile_error", "launch_error", "crash", "timeout", "slower"],
};

export const badge = (text, tone, title) => h("span.badge", { class: tone, title }, text);

export function stateBadge(state) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state));
  return badge(words(state), tone);
}

const RECORDED = {
  replayed: "Looked up in a recording, and not measured by this campaign",
  imported: "Read from a file of results, and not measured or checked here",
};

export const isRecorded = (origin) => origin in RECORDED;

export const originBadge = (origin) =>
  isRecorded(origin) && badge(origin, "origin", RECORDED[origin]);

const SHARERS = { default: "the default configuration", shortlist: "most of the shortlist" };

export const referenceBadge = (checkedAgainst) =>
  Object.hasOwn(SHARERS, checkedAgainst) &&
  badge(
    `checked against the ${checkedAgainst}`,
    "caution",
    `The spec has no reference, so a fault that ${SHARERS[checkedAgainst]} shares goes unseen`,
  );

export const provisionalBadge = () =>
  badge("provisional", "caution", "It has not been checked as a finalist, so exports leave it out");

export const bar = (share, props) =>
  h("span.bar", props ?? {}, h("span", { style: { width: `${100 * Math.min(1, share)}%` } }));

export const isActive = ({ state }) => ["queued", "running", "paused"].includes(state);

export function progress({ trials, goal }, underWay) {
  if (!goal || !underWay) return count(trials);
  const meter = {
    role: "progressbar",
    "aria-label": "Trials",
    "aria-valuenow": trials,
    "aria-valuemax": goal,
  };
  return h("span.progress", `${count(trials)} of ${count(goal)}`, bar(trials / goal, meter));
}

export const failedShare = ({ trials, failed }) =>
  failed ? [count(failed), h("span.muted", ` (${percent(failed / trials)})`)] : "0";
