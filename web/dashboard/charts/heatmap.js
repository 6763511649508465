// The best time for each pair of values of two parameters. A cell leads to its trials.
import { h } from "../base/dom.js";
import { digits, plural, time, timeUnit } from "../base/format.js";
import { valueText } from "../base/settings.js";
import { inkOnSpeed, scaleLegend, speedColour } from "./colours.js";

const tried = (cells, side) => [...new Set(cells.map((cell) => cell[side]))].sort((a, b) => a - b);

export function heatmap({ x, y, cells }, linkTo) {
  const times = cells.map((cell) => cell.ms).filter(Boolean);
  const [best, worst] = [Math.min(...times), Math.max(...times)];
  const unit = timeUnit(best);
  const byPlace = new Map(cells.map((cell) => [`${cell.x} ${cell.y}`, cell]));
  const [columns, rows] = [tried(cells, "x"), tried(cells, "y").reverse()];
  const sizes = {
    "--column": `${100 / columns.length}%`,
    "--row": `${Math.max(26, Math.min(96, 280 / rows.length))}px`,
  };

  function square(cell) {
    if (!cell) return h("td", { title: "Not tried" });
    const title = `${plural(cell.trials, "trial")}, ${cell.failed} failed`;
    const href = linkTo({ [x.name]: [cell.x], [y.name]: [cell.y] });
    if (cell.ms == null)
      return h(
        "td",
        h("a.unmet", { href, title }, cell.failed === cell.trials ? "failed" : "over budget"),
      );
    const speed = 1 - (Math.log(cell.ms / best) / Math.log(worst / best) || 0);
    const style = { background: speedColour(speed), color: inkOnSpeed(speed) };
    const text = digits(cell.ms * unit.perMs);
    return h("td", h("a", { href, title, style, class: cell.ms === best && "best" }, text));
  }

  const row = (position) =>
    h(
      "tr",
      { key: position },
      h("th", { scope: "row" }, valueText(y.values[position])),
      columns.map((column) => square(byPlace.get(`${column} ${position}`))),
    );
  const headings = columns.map((position) =>
    h("th", { scope: "col" }, valueText(x.values[position])),
  );
  return h(
    "figure.heatmap",
    { style: sizes },
    h("span.rows", y.name),
    h(
      ".scroller",
      h(
        "table",
        { "aria-label": `Best time by ${x.name} and ${y.name}` },
        h("tbody", rows.map(row)),
        h("tfoot", h("tr", h("td"), headings)),
      ),
    ),
    h("span.columns", x.name),
    times.length > 0 &&
      h(
        "figcaption",
        `Best time within the budget (${unit.name})`,
        scaleLegend(time(worst, unit), time(best, unit), speedColour),
      ),
  );
}
