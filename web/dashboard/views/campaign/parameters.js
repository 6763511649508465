// How the parameters bear on the time: parallel coordinates, importance and a heat map.
import { h } from "../../base/dom.js";
import { BRUSH_KEYS, whereWith } from "../../base/filter.js";
import { count, percent, plural, sentence } from "../../base/format.js";
import { change, pick, route } from "../../base/route.js";
import { varyingParameters } from "../../base/settings.js";
import { heatmap } from "../../charts/heatmap.js";
import { parallelCoordinates } from "../../charts/parallel.js";
import { bar } from "../../parts/badges.js";
import { button, field, select } from "../../parts/controls.js";
import { filterChips } from "../../parts/filter_chips.js";
import { empty, loaded, panel } from "../../parts/panel.js";

const LEAST_SHARE = 0.001;

function parallelPanel({ campaign: { parameters }, target, readTarget, tabHref }) {
  const brushes = pick(BRUSH_KEYS);
  const all = readTarget("points", { max_error: null });
  const brushed = Object.values(brushes).some(Boolean);
  const chosen = brushed
    ? readTarget("points", { ...brushes, max_error: null }, `brushed ${target.id}`)
    : all;
  const winnerId = readTarget("winner").data?.winner?.id;
  const { total, id } = chosen.data ?? {};
  const note =
    chosen.data &&
    all.data &&
    `${brushed ? `${count(total)} of ` : ""}${plural(all.data.total, "sound trial")}` +
      (id.length < total ? `; ${count(id.length)} drawn` : "");
  const list = h("a.button", { href: tabHref("trials") }, "List these trials");
  return panel(
    "Parallel coordinates",
    { note, tools: list },
    // The axes stay while the first brush's trials load, and so does the focus on one.
    loaded(chosen.error ? [all, chosen] : all, (points) =>
      points.total
        ? parallelCoordinates(parameters, points, chosen.data ?? points, winnerId)
        : empty("No sound trials"),
    ),
    filterChips(parameters),
  );
}

function importanceBars({ parameters, trials, explained, why }, axes) {
  if (!parameters.length) return empty("Not known yet", sentence(why ?? ""));
  const row = ({ name, share }) =>
    button(
      [h("span.label", name), bar(share / parameters[0].share), h("span.number", percent(share))],
      () => name !== axes.x && change({ x: name, y: axes.x }),
      { key: name, class: "importance", title: `Show ${name} in the heat map` },
    );
  const slight = parameters.filter(({ share }) => share < LEAST_SHARE).map(({ name }) => name);
  const fit =
    explained == null
      ? ""
      : ` It explains ${percent(Math.max(0, explained))} of it in held-out trials.`;
  return [
    h(".importances", parameters.filter(({ share }) => share >= LEAST_SHARE).map(row)),
    slight.length > 0 && h("p.note", `Under ${percent(LEAST_SHARE)}: ${slight.join(", ")}.`),
    h(
      "p.note",
      `Shares of the variation in log time, by a model of ${plural(trials, "trial")}.${fit}`,
    ),
  ];
}

// Unless the URL names them, the heat map shows the two parameters that matter most.
function heatmapAxes(names, importance) {
  const ranked = [
    ...new Set([...(importance?.parameters ?? []).map(({ name }) => name), ...names]),
  ];
  const x = route.query.x ?? ranked.find((name) => name !== route.query.y);
  return { x, y: route.query.y ?? ranked.find((name) => name !== x) };
}

function heatmapPanel({ readTarget, tabHref }, names, axes, importance) {
  if (names.length < 2)
    return panel("Heat map", { span: 8 }, empty("A heat map needs two parameters that vary"));
  const chooser = (label, side, other) =>
    field(
      label,
      select(
        side,
        names.map((name) => [name]),
        axes[side],
        (name) =>
          change({ [side]: name, [other]: name === axes[other] ? axes[side] : axes[other] }),
      ),
    );
  const known = (route.query.x && route.query.y) || !importance.loading;
  const linkTo = (positions) => tabHref("trials", { where: whereWith(positions) });
  return panel(
    "Heat map",
    { span: 8, tools: [chooser("Across", "x", "y"), chooser("Up", "y", "x")] },
    loaded(known ? readTarget("heatmap", { ...axes, ...pick(BRUSH_KEYS) }) : importance, (map) =>
      map.cells?.length ? heatmap(map, linkTo) : empty("No trials to show"),
    ),
  );
}

export function parametersTab(context) {
  const varying = varyingParameters(context.campaign);
  const names = varying.map(({ name }) => name);
  const importance = context.readTarget("importance", { max_error: null });
  const axes = heatmapAxes(names, importance.data);
  return [
    parallelPanel(context),
    panel(
      "Importance",
      { span: 4 },
      loaded(importance, (data) => importanceBars(data, axes)),
    ),
    heatmapPanel(context, names, axes, importance),
  ];
}
