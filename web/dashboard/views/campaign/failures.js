// A target's failures, grouped by their cause.
import { h } from "../../base/dom.js";
import { BRUSH_KEYS, cleared } from "../../base/filter.js";
import { count, percent, plural } from "../../base/format.js";
import { trialHref } from "../../base/links.js";
import { varyingParameters } from "../../base/settings.js";
import { bar, stateBadge } from "../../parts/badges.js";
import { empty, loaded, panel } from "../../parts/panel.js";
import { settingChips } from "../../parts/settings.js";
import { numeric, prose, table } from "../../parts/table.js";

function causeTable({ campaign, tabHref }, { trials, failed, causes, other }) {
  if (!failed) return empty("No failures", `${plural(trials, "trial")} so far, and all are sound.`);
  const varying = varyingParameters(campaign).map(({ name }) => name);
  const list = (cause) => tabHref("trials", { ...cleared(BRUSH_KEYS), cause });
  const columns = [
    numeric("Trials", (row) => h("a", { href: list(row.cause) }, count(row.count))),
    numeric("Of all failures", (row) =>
      h("span.progress", percent(row.count / failed), bar(row.count / failed)),
    ),
    { title: "Status", cell: ({ status }) => stateBadge(status) },
    prose("Cause", ({ headline }) => h("code", headline)),
    prose("All of them have", ({ common }) =>
      settingChips(
        common,
        varying.filter((name) => name in common),
      ),
    ),
    numeric("Example", ({ example }) =>
      h("a", { href: trialHref(campaign.name, example) }, `Trial ${example}`),
    ),
  ];
  return [
    table("Causes", columns, causes, { key: ({ cause }) => cause }),
    other > 0 && h("p.note", `${count(other)} more have rarer causes.`),
  ];
}

export function failuresTab(context) {
  const reading = context.readTarget("failures", { max_error: null });
  const { failed, trials } = reading.data ?? {};
  return panel(
    "Failures by cause",
    { note: failed > 0 && `${count(failed)} of ${plural(trials, "trial")}` },
    loaded(reading, (failures) => causeTable(context, failures)),
  );
}
