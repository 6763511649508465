// One device's winners under its ceilings of arithmetic and memory.
import { quantity } from "../base/format.js";
import { trialHref } from "../base/links.js";
import { axis, chart, guide, series } from "./canvas.js";

const highest = (ceilings, kind) =>
  Math.max(0, ...ceilings.filter((ceiling) => ceiling.kind === kind).map(({ value }) => value)) ||
  Infinity;

// The TFLOP/s that the highest ceilings allow at this many FLOP a byte.
export const attainable = (ceilings, intensity) =>
  Math.min(highest(ceilings, "compute"), (highest(ceilings, "memory") * intensity) / 1000);

const ceilingName = ({ kind, value, label }) =>
  `${quantity(value, kind === "memory" ? "GB/s" : "TFLOP/s")}, ${label}`;

function build(name, { ceilings, points }, shapeName) {
  const [peak, bandwidth] = [highest(ceilings, "compute"), highest(ceilings, "memory") / 1000];
  const ridge = peak / bandwidth;
  const intensities = [...points.map((point) => point.intensity), ridge].filter(
    (x) => x > 0 && x < Infinity,
  );
  const [left, right] = [Math.min(...intensities) / 4, Math.max(...intensities) * 4];
  const roof = ({ kind, value }) => {
    if (kind === "compute")
      return [Math.max(left, value / bandwidth), right].map((x) => ({ x, y: value }));
    return [left, Math.min(right, (1000 * peak) / value)].map((x) => ({
      x,
      y: (value * x) / 1000,
    }));
  };
  const place = (point, y, link) => ({
    x: point.intensity,
    y,
    says: [shapeName(point.shape), quantity(y, "TFLOP/s"), quantity(point.intensity, "FLOP/byte")],
    link,
  });
  const winners = points.map((point) => place(point, point.tflops, trialHref(name, point.id)));
  const defaults = points.filter((p) => p.default_tflops).map((p) => place(p, p.default_tflops));
  const datasets = [
    series("Winners", winners, "winner", { pointStyle: "rectRot", pointRadius: 6 }),
    series("Defaults", defaults, "muted", { pointStyle: "triangle", pointRadius: 4 }),
    ...ceilings.map((ceiling) =>
      guide(ceilingName(ceiling), roof(ceiling), ceiling.kind === "memory" ? "accent" : "text", {
        borderDash: ceiling.source === "device" ? [] : [5, 4],
      }),
    ),
  ];
  const rates = datasets.flatMap(({ data }) => data.map((point) => point.y));
  return {
    datasets,
    scales: {
      x: axis("Arithmetic intensity (FLOP/byte, log scale)", {
        logarithmic: true,
        min: left,
        max: right,
      }),
      y: axis("Throughput (TFLOP/s, log scale)", {
        logarithmic: true,
        min: Math.min(...rates) / 1.5,
        max: Math.max(...rates) * 1.5,
      }),
    },
  };
}

export const rooflineChart = (name, device, shapeName) =>
  chart(`Roofline of ${device.label}`, () => build(name, device, shapeName), [device], "tall");
