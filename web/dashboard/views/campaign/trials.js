// A target's trials, which the server sorts, filters and pages.
import { h } from "../../base/dom.js";
import { FILTER_KEYS, togglePosition } from "../../base/filter.js";
import * as format from "../../base/format.js";
import { trialHref } from "../../base/links.js";
import { pick, route } from "../../base/route.js";
import { valueText, varyingParameters } from "../../base/settings.js";
import { errorColumns } from "../../parts/accuracy.js";
import { badge, stateBadge } from "../../parts/badges.js";
import { field, option, queryNumber, querySelect } from "../../parts/controls.js";
import { energyColumn } from "../../parts/energy.js";
import { filterChips } from "../../parts/filter_chips.js";
import { footprintColumn } from "../../parts/footprint.js";
import { empty, loaded, panel } from "../../parts/panel.js";
import { numeric, offsetPager, table } from "../../parts/table.js";

const PAGE = 50;
const MOST_LEVEL_NAMES = 12;
const FAILURES = ["wrong", "compile_error", "launch_error", "crash", "timeout"];
const STATUSES = [
  ["", "Any"],
  ["ok"],
  ["inaccurate"],
  [FAILURES.join(), "any failure"],
  ...FAILURES.map((status) => [status, format.words(status)]),
];

function valueChooser(parameters) {
  const group = ({ name, values }) =>
    h(
      "optgroup",
      { label: name },
      values.map((value, position) =>
        option([`${name}:${position}`, `${name} = ${valueText(value)}`]),
      ),
    );
  const onchange = ({ target }) => {
    const [name, position] = target.value.split(":");
    togglePosition(name, Number(position));
  };
  return h(
    "select",
    { name: "where", value: "", onchange },
    option(["", "Choose…"]),
    parameters.map(group),
  );
}

const filters = (parameters) =>
  h(
    ".tools",
    field("Status", querySelect("status", STATUSES)),
    field("Value", valueChooser(parameters)),
    field("Time (ms) from", queryNumber("ms_from")),
    field("to", queryNumber("ms_to", { "aria-label": "Time (ms) to" })),
    field("Error up to", queryNumber("error_to")),
  );

function columns(campaignName, parameters, items) {
  const any = (field) => items.some((row) => row[field]);
  const parameter = ({ name }) => ({
    title: name,
    kind: parameters.length > MOST_LEVEL_NAMES ? "parameter upright" : "parameter",
    sort: `config.${name}`,
    cell: ({ config, inactive }) =>
      inactive?.includes(name)
        ? h("span.muted", { title: "Has no effect here" }, "·")
        : valueText(config[name]),
  });
  return [
    numeric("Trial", ({ id }) => h("a", { href: trialHref(campaignName, id) }, id), "id"),
    {
      title: "Status",
      sort: "status",
      cell: ({ status, finalist }) => [stateBadge(status), finalist && [" ", badge("finalist")]],
    },
    numeric("Time", ({ ms }) => format.time(ms), "ms"),
    energyColumn(items, { sort: "joules" }),
    footprintColumn(items),
    ...errorColumns(undefined, "error"),
    any("registers") && numeric("Registers", ({ registers }) => format.count(registers)),
    any("spill_bytes") && numeric("Spills", ({ spill_bytes }) => format.exactly(spill_bytes, "B")),
    ...parameters.map(parameter),
    any("headline") && {
      title: "Message",
      kind: "clipped",
      cell: ({ headline }) => h("span", { title: headline }, headline),
    },
  ];
}

export function trialsTab({ campaign, readTarget }) {
  const parameters = varyingParameters(campaign);
  const sorting = { sort: route.query.sort ?? "rank", order: route.query.order ?? "asc" };
  const reading = readTarget("trials", {
    ...pick([...FILTER_KEYS, "offset"]),
    ...sorting,
    limit: PAGE,
  });
  const list = (page) => [
    page.items.length
      ? table("Trials", columns(campaign.name, parameters, page.items), page.items, {
          key: ({ id }) => id,
          sorting,
          page: reading.wanted,
        })
      : empty(
          "No trials here",
          page.total ? "This page lies past the last." : "None matches the filters.",
        ),
    page.total > 0 && offsetPager(page, PAGE),
  ];
  return panel(
    "Trials",
    { note: reading.data && format.count(reading.data.total), tools: filters(parameters) },
    filterChips(campaign.parameters),
    loaded(reading, list),
  );
}
