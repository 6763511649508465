// Downloading a campaign's or a release's tuned table, in any format.
import { h } from "../base/dom.js";
import { change, route } from "../base/route.js";
import { field, parseAmount, queryInput } from "./controls.js";
import { downloadButton } from "./notices.js";

const FORMATS = {
  header: "A table and its lookup, for C, C++ and CUDA",
  library: "The header, and a source that launches the kernels",
  python: "A module with the same lookup",
  json: "The table with its provenance",
  csv: "A line for each row",
  vllm: "Configuration files as vLLM reads them",
};

const splitBudgets = (text) => text.split(/[\s,]+/).filter(Boolean);
const checkBudgets = (text) => splitBudgets(text).map(parseAmount) && text;

export function exportForm(owner, { formats = Object.keys(FORMATS), recorded = false } = {}) {
  const format = formats.includes(route.query.format) ? route.query.format : formats[0];
  const takesPrefix = format === "header" || format === "library";
  const query = {
    format,
    max_error: splitBudgets(route.query.budgets ?? route.query.max_error ?? ""),
    prefix: takesPrefix ? route.query.prefix : null,
    size_key: format === "vllm" ? route.query.size_key : null,
    allow_replayed: recorded ? "true" : null,
  };
  const choice = (name) =>
    h(
      "label.check",
      h("input", {
        type: "radio",
        name: "format",
        value: name,
        checked: name === format,
        onchange: () => change({ format: name }, { passing: true }),
      }),
      h("code", name),
      h("span.muted", FORMATS[name]),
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
    takesPrefix &&
      field("Prefix", queryInput("prefix", String), "Of the C names; by default the kernel's."),
    format === "vllm" &&
      field(
        "Size key",
        queryInput("size_key", String),
        "The shape key that vLLM looks rows up by.",
      ),
    recorded && h("p.muted", "These rows come from a recording, and the file marks them so."),
    h(".tools", downloadButton("Download", [...owner, "export"], query, { class: "primary" })),
  );
}
