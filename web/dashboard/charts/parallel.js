// Parallel coordinates: a line for each trial, across an axis for each parameter, error and time.
import { h } from "../base/dom.js";
import { cssValue, theme } from "../base/theme.js";
import { brushHandlers, shownBrushes } from "./brush.js";
import { scaleLegend, speedColour } from "./colours.js";
import { parallelAxes } from "./parallel_axes.js";

// Lines are stroked a shade at a time, which is many times quicker than one by one.
const SHADES = 24;

function paint(canvas, axes, all, chosen, winnerId) {
  const { width, height } = canvas.getBoundingClientRect();
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);

  function stroke(points, indexes, strokeStyle, globalAlpha, lineWidth = 1) {
    Object.assign(context, { strokeStyle, globalAlpha, lineWidth });
    context.beginPath();
    for (const i of indexes)
      axes.forEach((axis, column) => {
        const x = ((column + 0.5) / axes.length) * width;
        context[column ? "lineTo" : "moveTo"](x, (1 - axis.heightOf(points, i)) * height);
      });
    context.stroke();
  }

  if (chosen !== all) stroke(all, all.id.keys(), cssValue("line"), 0.45);
  const order = [...chosen.id.keys()].sort((a, b) => chosen.ms[b] - chosen.ms[a]);
  const opacity = Math.min(0.9, Math.max(0.22, 6 / Math.sqrt(order.length)));
  for (let shade = 0; shade < SHADES; shade++) {
    const [from, to] = [shade, shade + 1].map((edge) => Math.floor((edge * order.length) / SHADES));
    stroke(chosen, order.slice(from, to), speedColour(shade / (SHADES - 1)), opacity);
  }
  const winner = [...all.id.keys()].filter((i) => all.id[i] === winnerId);
  stroke(all, winner, cssValue("panel"), 1, 5);
  stroke(all, winner, cssValue("highlight"), 1, 2.5);
}

function axisColumn(axis) {
  const brush = ([low, high]) =>
    h("span.brush", { style: { bottom: `${100 * low}%`, height: `${100 * (high - low)}%` } });
  const tick = ({ height, label }) =>
    h("span.tick", { style: { bottom: `${100 * height}%` } }, label);
  return h(
    ".axis",
    { key: axis.name },
    h("span.axis-name", { title: axis.name }, axis.name),
    h(
      ".track",
      {
        role: "slider",
        tabindex: 0,
        "aria-label": axis.name,
        "aria-orientation": "vertical",
        "aria-valuenow": Math.round(100 * (axis.brushes[0]?.[0] ?? 0)),
        "aria-valuetext": axis.says || "all",
        ...brushHandlers(axis),
      },
      shownBrushes(axis).map(brush),
      axis.ticks.map(tick),
    ),
  );
}

// `chosen` are the trials within the brushes; the rest of `all` is drawn faintly behind them.
export function parallelCoordinates(parameters, all, chosen, winnerId) {
  const axes = parallelAxes(parameters, all, chosen);
  const canvas = h("canvas", {
    role: "img",
    "aria-label": "A line for each trial",
    paint: [
      (element) => paint(element, axes, all, chosen, winnerId),
      all,
      chosen,
      winnerId,
      theme(),
      innerWidth,
    ],
  });
  return h(
    "figure",
    h(
      ".scroller",
      h(
        ".parallel",
        { class: axes.length > 12 && "crowded", style: { "--axes": axes.length } },
        canvas,
        axes.map(axisColumn),
      ),
    ),
    h(
      "figcaption",
      scaleLegend("slower", "faster", speedColour),
      h("span.legend", h("span.swatch.winner"), "winner"),
      "Drag along an axis, click a value, or focus an axis and use ↑ ↓ and Shift.",
    ),
  );
}
