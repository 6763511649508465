// Time against error: every sound trial, the frontier, and where the budget cuts it.
import * as format from "../base/format.js";
import { trialHref } from "../base/links.js";
import { axis, chart, cloud, guide, series, timeAxis, trialSays } from "./canvas.js";

// The API's frontier ends with the provisional winners of budgets that no checked row meets. Their
// times are from the search, so they cannot be compared with the finalists'.
export function splitFrontier(rows) {
  const checked = rows.filter(({ stage }) => stage !== "search");
  const frontier = checked.length ? checked : rows;
  return { frontier, provisional: rows.filter((row) => !frontier.includes(row)) };
}

function build(name, points, { frontier: rows, smaller, winner, default: usual }, budget) {
  const { frontier } = splitFrontier(rows);
  const named = [...rows, ...smaller, ...(usual?.ms ? [usual] : [])];
  const errors = [...points.error, ...named.map((trial) => trial.error), budget];
  const positive = errors.filter((error) => error > 0);
  const least = positive.length ? Math.min(...positive) : 1e-9;
  const most = Math.max(least, ...positive) * 1.5;
  // A logarithmic axis has no zero, so exact results stand a decade below the others.
  const zero = errors.includes(0) ? 10 ** (Math.floor(Math.log10(least)) - 1) : null;
  const place = ({ id, ms, error, error_inputs, footprint_bytes }) => ({
    x: error || zero,
    y: ms,
    says: trialSays(
      id,
      ms,
      ...(footprint_bytes ? [format.bytes(footprint_bytes)] : []),
      `error ${format.error(error)}`,
      format.inputs(error_inputs),
    ),
    link: trialHref(name, id),
  });
  const all = points.id.map((id, i) =>
    place({ id, ms: points.ms[i], error: points.error[i], error_inputs: points.error_inputs[i] }),
  );
  // A point's area shows its footprint.
  const largest = Math.max(...named.map((trial) => trial.footprint_bytes ?? 0));
  const radii = (trials) =>
    trials.map(({ footprint_bytes: size }) =>
      size ? Math.max(2, 9 * Math.sqrt(size / largest)) : 3.5,
    );
  const namedTimes = named.map((trial) => trial.ms);
  const behind = cloud(all, Math.max(...namedTimes));
  const times = [...behind.data.map(({ y }) => y), ...namedTimes];
  const cut = [Math.min(...times), Math.max(...times)].map((y) => ({ x: budget || zero, y }));
  const label = (error) => {
    if (error === zero) return "0";
    return positive.length && error >= least / 1.5 ? format.budget(error) : "";
  };
  return {
    datasets: [
      winner &&
        series("Winner", [place(winner)], "winner", { pointStyle: "rectRot", pointRadius: 8 }),
      series("Frontier", frontier.toReversed().map(place), "accent", {
        showLine: true,
        stepped: "before",
        pointRadius: radii(frontier.toReversed()),
      }),
      smaller.length > 0 &&
        series("Smaller", smaller.map(place), "accent", {
          pointStyle: "rect",
          pointRadius: radii(smaller),
        }),
      usual?.ms &&
        series("Default", [place(usual)], "text", { pointStyle: "triangle", pointRadius: 5 }),
      guide("Budget", cut, "winner"),
      behind,
    ],
    scales: {
      x: axis("Relative error, ‖out − ref‖ / ‖ref‖ (log scale)", {
        logarithmic: true,
        min: (zero ?? least) / 1.5,
        max: most,
        label,
      }),
      y: timeAxis(times),
    },
  };
}

export const frontierChart = (name, points, choice, budget) =>
  chart("Time against error", () => build(name, points, choice, budget), [points, choice, budget]);
