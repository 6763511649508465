// A campaign's downloads: its tuned table, and all its trials.
import { h } from "../../base/dom.js";
import { read } from "../../base/store.js";
import { isRecorded } from "../../parts/badges.js";
import { exportForm } from "../../parts/export_form.js";
import { downloadButton } from "../../parts/notices.js";
import { loaded, panel } from "../../parts/panel.js";

export function exportTab({ campaign: { name, formats, origin } }) {
  const results = (format) =>
    downloadButton(format.toUpperCase(), ["campaigns", name, "results"], { format });
  return [
    panel(
      "Tuned table",
      { span: 7 },
      exportForm(["campaigns", name], { formats, recorded: isRecorded(origin) }),
    ),
    panel(
      "All trials",
      { span: 5 },
      h(
        ".stack",
        h("p.muted", "A row for each configuration, shape and device, failures too."),
        loaded(read(["formats"]), (all) => h(".tools", all.results.map(results))),
      ),
    ),
  ];
}
