// Energy against time: every trial whose energy was measured, and the slowest time that may win.
import * as format from "../base/format.js";
import { trialHref } from "../base/links.js";
import { axis, chart, guide, series, timeAxis, trialSays } from "./canvas.js";

function energyAxis(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const unit = format.energyUnit(least);
  const margin = 0.06 * (most - least || most);
  return axis(`Energy of a run (${unit.name})`, {
    label: (joules) => String(Number((joules * unit.perJoule).toPrecision(6))),
    min: Math.max(0, least - margin),
    max: most + margin,
  });
}

function build({ name, max_slowdown }, points, choice) {
  const place = ({ id, ms, joules }) => ({
    x: ms,
    y: joules,
    says: trialSays(id, ms, format.energy(joules)),
    link: trialHref(name, id),
  });
  const measured = (rows) => rows.filter((row) => row?.joules).map(place);
  const all = points.id.map((id, i) => ({
    id,
    ms: points.ms[i],
    joules: points.joules[i],
    isWithin: points.error[i] <= choice.max_error,
  }));
  const { winner, fastest, default: usual } = choice;
  const drawn = measured([...all, winner, fastest, usual]);
  const [times, energies] = [drawn.map(({ x }) => x), drawn.map(({ y }) => y)];
  const slowest = fastest && fastest.ms * (1 + max_slowdown / 100);
  const cut = [Math.min(...energies), Math.max(...energies)].map((y) => ({ x: slowest, y }));
  const isCut = fastest && slowest <= 1.5 * Math.max(...times);
  const behind = { pointRadius: 2.5, borderWidth: 0, order: 9 };
  return {
    datasets: [
      series("Winner", measured([winner]), "winner", { pointStyle: "rectRot", pointRadius: 8 }),
      series("Fastest", measured([fastest]), "accent", { pointStyle: "rect", pointRadius: 6 }),
      series("Default", measured([usual]), "text", { pointStyle: "triangle", pointRadius: 5 }),
      isCut && guide("Slowest allowed", cut, "winner"),
      series("Trials", measured(all.filter(({ isWithin }) => isWithin)), "muted", behind),
      series("Over budget", measured(all.filter(({ isWithin }) => !isWithin)), "cloud", behind),
    ],
    scales: { x: timeAxis(isCut ? [...times, slowest] : times), y: energyAxis(energies) },
  };
}

export const energyChart = (campaign, points, choice) =>
  chart("Energy against time", () => build(campaign, points, choice), [points, choice]);
