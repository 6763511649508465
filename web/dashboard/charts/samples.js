// One trial's timings, with their median and its interval.
import { time } from "../base/format.js";
import { axis, chart, guide, series, timeAxis } from "./canvas.js";

function build({ details: { samples }, ms, ms_low, ms_high }) {
  const across = (y) => (y == null ? [] : [0.5, samples.length + 0.5].map((x) => ({ x, y })));
  const points = samples.map((y, i) => ({ x: i + 1, y, says: time(y) }));
  const band = [...across(ms_low), { x: null, y: null }, ...across(ms_high)];
  return {
    datasets: [
      series("Samples", points, "accent", { pointRadius: 2.5, borderWidth: 0 }),
      guide("Median", across(ms), "winner", { borderDash: [] }),
      ms_low != null && guide("95% interval", band, "muted"),
    ],
    scales: {
      x: axis("Sample (number)", {
        min: 0.5,
        max: samples.length + 0.5,
        ticks: { precision: 0 },
      }),
      y: timeAxis([...samples, ms, ms_low ?? ms, ms_high ?? ms]),
    },
  };
}

export const samplesChart = (trial) => chart("Timing samples", () => build(trial), [trial]);
