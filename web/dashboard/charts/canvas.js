// Chart.js on the page, in the theme's colours.
import { h } from "../base/dom.js";
import { count, time, timeUnit } from "../base/format.js";
import { go } from "../base/route.js";
import { cssValue, theme } from "../base/theme.js";

const plain = (value) => (value >= 1000 ? count(value) : String(Number(value.toPrecision(6))));

const MANTISSAS = [[1, 1.5, 2, 3, 4, 5, 6, 8], [1, 2, 5], [1]];

// The finest round values for which there is room.
function logTicks({ min, max, maxWidth, maxHeight, axis: direction }) {
  const room = direction === "x" ? maxWidth / 64 : maxHeight / 28;
  const within = (mantissas) => {
    const ticks = [];
    for (let power = Math.floor(Math.log10(min)); power <= Math.log10(max); power++)
      ticks.push(...mantissas.map((mantissa) => Number(`${mantissa}e${power}`)));
    return ticks.filter((value) => value >= min && value <= max);
  };
  const choices = MANTISSAS.map(within);
  return choices.find((ticks) => ticks.length <= room) ?? choices.at(-1);
}

export function axis(title, { label = plain, logarithmic = false, ticks, ...rest } = {}) {
  const scale = {
    type: logarithmic ? "logarithmic" : "linear",
    title: { display: true, text: title },
    grid: { color: cssValue("grid"), borderColor: cssValue("line"), tickColor: cssValue("line") },
    ticks: {
      callback: label,
      maxRotation: 0,
      includeBounds: false,
      maxTicksLimit: logarithmic ? 16 : 8,
      ...ticks,
    },
    ...rest,
  };
  if (logarithmic)
    scale.afterBuildTicks = (built) => {
      built.ticks = logTicks(built).map((value) => ({ value }));
    };
  return scale;
}

// For values in milliseconds. It is logarithmic where they lie far apart.
export function timeAxis(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const unit = timeUnit(least);
  const logarithmic = most > 4 * least;
  const margin = 0.06 * (most - least || most);
  return axis(`Time (${unit.name}${logarithmic ? ", log scale" : ""})`, {
    label: (ms) => plain(ms * unit.perMs),
    logarithmic,
    min: logarithmic ? least / 1.1 : Math.max(0, least - margin),
    max: logarithmic ? most * 1.1 : most + margin,
  });
}

// A point is {x, y, says: the lines of its tooltip, link}.
export function series(label, data, colourName, props) {
  const colour = cssValue(colourName);
  return {
    label,
    data,
    borderColor: colour,
    backgroundColor: colour,
    borderWidth: 2,
    clip: 10,
    ...props,
  };
}

// The trials behind a chart's subject. Those far slower than `slowestMs` would squash it.
export function cloud(points, slowestMs) {
  const near = points.filter(({ y }) => y <= 1.6 * slowestMs);
  const beyond = points.length - near.length;
  const dense = near.length > 200;
  return series(
    beyond ? `Trials (${count(beyond)} more above)` : "Trials",
    near,
    dense ? "cloud" : "muted",
    {
      pointRadius: dense ? 1.75 : 2,
      borderWidth: 0,
      order: 9,
    },
  );
}

export const guide = (label, data, colourName, props) =>
  series(label, data, colourName, {
    showLine: true,
    borderWidth: 1.5,
    borderDash: [5, 4],
    pointRadius: 0,
    pointHitRadius: 0,
    pointStyle: "line",
    ...props,
  });

export const trialSays = (id, ms, ...more) => [`Trial ${id}`, time(ms), ...more];

function options(scales) {
  const pointAt = ([hit], chart) => hit && chart.data.datasets[hit.datasetIndex].data[hit.index];
  return {
    scales,
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "nearest", intersect: true },
    elements: { point: { hitRadius: 4 } },
    onHover: (_event, hits, chart) => {
      chart.canvas.style.cursor = pointAt(hits, chart)?.link ? "pointer" : "";
    },
    onClick: (_event, hits, chart) => pointAt(hits, chart)?.link && go(pointAt(hits, chart).link),
    plugins: {
      legend: {
        align: "end",
        onClick: null,
        labels: { usePointStyle: true, boxWidth: 7, boxHeight: 7, padding: 14 },
      },
      tooltip: {
        displayColors: false,
        filter: (item, index) => index === 0 && item.raw.says,
        callbacks: { title: () => "", label: (item) => item.raw.says },
      },
    },
  };
}

function paint(canvas, { datasets, scales }) {
  for (const old of Object.values(Chart.instances)) if (!old.canvas.isConnected) old.destroy();
  Chart.defaults.color = cssValue("muted");
  Chart.defaults.font.family = cssValue("sans");
  const config = {
    data: { datasets: datasets.filter((set) => set?.data?.length) },
    options: options(scales),
  };
  const existing = Chart.getChart(canvas);
  if (existing) Object.assign(existing, config).update();
  else new Chart(canvas, { type: "scatter", ...config });
}

// `build` gives {datasets, scales}, and is called again only when one of `inputs` changes.
export const chart = (label, build, inputs, kind) =>
  h(
    ".chart",
    { class: kind },
    h("canvas", {
      role: "img",
      "aria-label": label,
      paint: [(canvas) => paint(canvas, build()), theme(), ...inputs],
    }),
  );
