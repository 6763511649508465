// The best time so far, as the search went on.
import { trialHref } from "../base/links.js";
import { axis, chart, cloud, guide, series, timeAxis, trialSays } from "./canvas.js";

const AXES = {
  trial: ["Trials (count, in the order measured)", "trials"],
  seconds: ["Time since the first trial (s)", "seconds"],
};

function build(name, history, points, over) {
  const [title, total] = AXES[over];
  const end = history[total];
  const place = (x, id, ms) => ({ x, y: ms, says: trialSays(id, ms), link: trialHref(name, id) });
  const steps = history.steps.map((step) => place(step[over], step.id, step.ms));
  const all =
    over === "trial" ? points.id.map((id, i) => place(points.trial[i], id, points.ms[i])) : [];
  const usual = history.default_ms ? [0, end].map((x) => ({ x, y: history.default_ms })) : [];
  const behind = cloud(all, Math.max(steps[0].y, history.default_ms));
  return {
    datasets: [
      series("Best within the budget", [...steps, { x: end, y: steps.at(-1).y }], "accent", {
        showLine: true,
        stepped: "before",
        pointRadius: (point) => (point.dataIndex === steps.length ? 0 : 3),
      }),
      guide("Default", usual, "muted"),
      behind,
    ],
    scales: {
      x: axis(title, {
        min: 0,
        max: end || 1,
        ticks: { precision: over === "trial" ? 0 : 1 },
      }),
      y: timeAxis([...steps, ...behind.data, ...usual].map((point) => point.y)),
    },
  };
}

export const historyChart = (name, history, points, over) =>
  chart("Best time so far", () => build(name, history, points, over), [history, points, over]);
