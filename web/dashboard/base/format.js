// Numbers with their units. What was not measured is a dash.
export const NONE = "–";

const unlessAbsent =
  (format) =>
  (value, ...rest) =>
    value == null ? NONE : format(value, ...rest);

export const count = unlessAbsent((value) => value.toLocaleString("en-US"));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const digits = (value, many = 3) =>
  Math.abs(value) >= 10 ** many - 0.5 ? count(Math.round(value)) : value.toPrecision(many);

export const quantity = unlessAbsent((value, unit) => `${digits(value)} ${unit}`);
export const exactly = unlessAbsent((value, unit) => `${count(value)} ${unit}`);

export const bytes = unlessAbsent((value) => {
  const thousands = Math.floor(Math.log10(value) / 3);
  const unit = ["B", "kB", "MB", "GB", "TB", "PB"][thousands];
  return `${Number((value / 1000 ** thousands).toPrecision(4))} ${unit}`;
});

export function timeUnit(ms) {
  if (ms < 0.1) return { name: "µs", perMs: 1000 };
  return ms < 10_000 ? { name: "ms", perMs: 1 } : { name: "s", perMs: 0.001 };
}

export const time = unlessAbsent(
  (ms, unit = timeUnit(ms)) => `${digits(ms * unit.perMs, 4)} ${unit.name}`,
);

export function interval({ ms, ms_low, ms_high }) {
  if (ms_low == null || ms_high == null) return NONE;
  const unit = timeUnit(ms);
  return `${digits(ms_low * unit.perMs, 4)}–${time(ms_high, unit)}`;
}

export function energyUnit(joules) {
  if (joules < 1e-3) return { name: "µJ", perJoule: 1e6 };
  return joules < 1 ? { name: "mJ", perJoule: 1e3 } : { name: "J", perJoule: 1 };
}

export const energy = unlessAbsent(
  (joules, unit = energyUnit(joules)) => `${digits(joules * unit.perJoule)} ${unit.name}`,
);

export function energyInterval({ joules, joules_low, joules_high }) {
  if (joules_low == null || joules_high == null) return NONE;
  const unit = energyUnit(joules);
  return `${digits(joules_low * unit.perJoule)}–${energy(joules_high, unit)}`;
}

export const error = unlessAbsent((value) => (value ? value.toExponential(2) : "0"));

const INPUTS = {
  spec: "the spec's inputs",
  "spec+gaussian+heavy-tailed": "spec, Gaussian, heavy-tailed",
  user: "your inputs",
  unknown: "unknown inputs",
};
export const inputs = (name) => INPUTS[name];

export function budget(value) {
  if (value == null) return "by shape";
  return value ? Number(value.toPrecision(4)).toExponential() : "0";
}

export const ratio = unlessAbsent((value) => `${value.toFixed(2)}×`);

export const percent = unlessAbsent((share) => {
  const small = share > 0 && share < 0.1;
  return `${(100 * share).toFixed(small ? 1 : 0)}%`;
});

export function lag(ms, bestMs) {
  if (ms == null || bestMs == null) return NONE;
  return `${ms < bestMs ? "−" : "+"}${percent(Math.abs(ms / bestMs - 1))}`;
}

export const duration = unlessAbsent((exact) => {
  const seconds = Math.round(exact);
  const both = (large, largeName, small, smallName) =>
    `${Math.floor(seconds / large)} ${largeName} ${Math.floor((seconds % large) / small)} ${smallName}`;
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return both(60, "min", 1, "s");
  return seconds < 86_400 ? both(3600, "h", 60, "min") : both(86_400, "d", 3600, "h");
});

// In local time, and in an order that no reader mistakes.
export const date = unlessAbsent((text) =>
  new Date(text).toLocaleString("sv-SE", { dateStyle: "short", timeStyle: "short" }),
);
