// The axes of the parallel coordinates. A height runs from 0 at the bottom to 1 at the top. Each has:
//   heightOf(points, i)   where a trial crosses it
//   ticks                 [{height, label}]
//   steps                 how many presses of a key cross it
//   brushes               the chosen [low, high] heights
//   brush(low, high), clear(), and for a parameter toggle(height)
import { choosePositions, chosenPositions, setFilter, togglePosition } from "../base/filter.js";
import * as format from "../base/format.js";
import { route } from "../base/route.js";
import { valueText } from "../base/settings.js";

const MOST_TICKS = 14;
const clamp = (height) => Math.min(1, Math.max(0, height));

function parameterAxis({ name, values }, index, positions) {
  const steps = positions.length;
  const ranks = new Map(positions.map((position, rank) => [position, rank]));
  const rankAt = (height) => Math.min(steps - 1, Math.floor(height * steps));
  const chosen = (chosenPositions().get(name) ?? []).filter((position) => ranks.has(position));
  const every = Math.ceil(steps / MOST_TICKS);
  // Spreading the lines over a value's band shows how many pass through it.
  const spread = (id) => (((id * 0.618034) % 1) - 0.5) * Math.min(0.5, 0.11 * steps);
  return {
    name,
    steps,
    heightOf: (points, i) =>
      (ranks.get(points.values[index][i]) + 0.5 + spread(points.id[i])) / steps,
    ticks: positions
      .map((position, rank) => ({
        height: (rank + 0.5) / steps,
        label: valueText(values[position]),
      }))
      .filter((_, rank) => rank % every === 0),
    brushes: chosen.map((position) => [0, 1].map((edge) => (ranks.get(position) + edge) / steps)),
    says: chosen.map((position) => valueText(values[position])).join(", "),
    brush: (low, high) => choosePositions(name, positions.slice(rankAt(low), rankAt(high) + 1)),
    toggle: (height) => togglePosition(name, positions[rankAt(height)]),
    clear: () => choosePositions(name, []),
  };
}

function measureAxis(name, field, values, label) {
  const positive = values.filter((value) => value > 0);
  const least = Math.min(...positive) / (positive.length < values.length ? 10 : 1.02);
  const span = Math.log((Math.max(...positive) * 1.02) / least);
  const heightAt = (value) => clamp(Math.log(value / least) / span);
  const valueAt = (height) => Number((least * Math.exp(height * span)).toPrecision(4));
  const [from, to] = [`${field}_from`, `${field}_to`];
  const [low, high] = [route.query[from], route.query[to]];
  const brushed = low != null || high != null;
  return {
    name,
    steps: 20,
    heightOf: (points, i) => heightAt(points[field][i]),
    ticks: [0.02, 0.26, 0.5, 0.74, 0.98].map((height) => ({
      height,
      label: label(valueAt(height)),
    })),
    brushes: brushed ? [[heightAt(low ?? 0), heightAt(high ?? Infinity)]] : [],
    says: brushed ? `${label(Number(low ?? 0))} to ${label(Number(high ?? valueAt(1)))}` : "",
    // A brush that reaches an end stays open there, for trials beyond those drawn.
    brush: (bottom, top) =>
      setFilter({
        [from]: bottom > 0.01 ? valueAt(bottom) : null,
        [to]: top < 0.99 ? valueAt(top) : null,
      }),
    clear: () => setFilter({ [from]: null, [to]: null }),
  };
}

// Parameters that have one value in all these trials get no axis.
export function parallelAxes(parameters, ...pointSets) {
  const all = (take) => pointSets.flatMap(take);
  const axes = parameters
    .map((parameter, index) => {
      const positions = [...new Set(all((points) => points.values[index]))].sort((a, b) => a - b);
      return parameterAxis(parameter, index, positions);
    })
    .filter((axis) => axis.steps > 1);
  const [errors, times] = [all((points) => points.error), all((points) => points.ms)];
  const unit = format.timeUnit(Math.min(...times));
  if (new Set(errors).size > 1)
    axes.push(measureAxis("Error (relative)", "error", errors, (error) => error.toExponential(1)));
  axes.push(
    measureAxis(`Time (${unit.name})`, "ms", times, (ms) => format.digits(ms * unit.perMs)),
  );
  return axes;
}
