// Downloading a campaign's or a release's tuned table, in any format.
import { h } from "../base/dom.js";
import { change, route } from "../base/route.js";
import { read } from "../base/store.js";
import { field, parseAmount, queryInput } from "./controls.js";
import { downloadButton } from "./notices.js";
import { loaded } from "./panel.js";

const splitBudgets = (text) => text.split(/[\s,]+/).filter(Boolean);
const checkBudgets = (text) => splitBudgets(text).map(parseAmount) && text;

// `formats` names those that suit the kernel; without it, all but those of sets are offered.
export const exportForm = (owner, { formats, recorded = false } = {}) =>
  loaded(read(["formats"]), ({ export: all }) => {
    const offered = all.filter(({ name, takes_set }) => formats?.includes(name) ?? !takes_set);
    return form(owner, offered, recorded);
  });

function form(owner, formats, recorded) {
  const format = formats.find(({ name }) => name === route.query.format) ?? formats[0];
  const query = {
    format: format.name,
    max_error: splitBudgets(route.query.budgets ?? route.query.max_error ?? ""),
    prefix: format.takes_prefix ? route.query.prefix : null,
    size_key: format.takes_size_key ? route.query.size_key : null,
    allow_replayed: recorded ? "true" : null,
  };
  const choice = ({ name, description }) =>
    h(
      "label.check",
      h("input", {
        type: "radio",
        name: "format",
        value: name,
        checked: name === format.name,
        onchange: () => change({ format: name }, { passing: true }),
      }),
      h("code", name),
      h("span.muted", description),
    );
  return h(
    "form.stack",
    { onsubmit: (event) => event.preventDefault() },
    h("fieldset", h("legend", "Format"), formats.map(choice)),
    field(
      "Error budgets",
      queryInput("budgets", checkBudgets, { placeholder: route.query.max_error ?? "1e-2, 1e-4" }),
      route.query.max_error
        ? "The table has each one's winner. Left empty, it has the chosen budget's."
        : "The table has each one's winner. Left empty, it serves its own budget and any tighter.",
    ),
    format.takes_prefix &&
      field("Prefix", queryInput("prefix", String), "Of the C names; by default the kernel's."),
    format.takes_size_key &&
      field(
        "Size key",
        queryInput("size_key", String),
        "The shape key that vLLM looks rows up by.",
      ),
    recorded && h("p.muted", "These rows come from a recording, and the file marks them so."),
    h(".tools", downloadButton("Download", [...owner, "export"], query, { class: "primary" })),
  );
}
