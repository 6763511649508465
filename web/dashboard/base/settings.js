// Shapes and configurations: objects of names and values, often too many to show them all.

// A Python kernel's value may be None or a tuple.
export function valueText(value) {
  if (value === null) return "None";
  return Array.isArray(value) ? `[${value.map(valueText).join(", ")}]` : `${value}`;
}

export const valuesDiffer = (a, b) => JSON.stringify(a) !== JSON.stringify(b);

export const settingsText = (settings, names = Object.keys(settings), separator = " ") =>
  names
    .filter((name) => name in settings)
    .map((name) => `${name}=${valueText(settings[name])}`)
    .join(separator);

const allNames = (list) => [...new Set(list.flatMap(Object.keys))];

export const differingNames = (list) =>
  allNames(list).filter((name) =>
    list.some((settings) => valuesDiffer(settings[name], list[0][name])),
  );

export const sharedNames = (list) =>
  allNames(list).filter((name) =>
    list.every((settings) => !valuesDiffer(settings[name], list[0][name])),
  );

// A function that names any of these shapes by what tells it from the others.
export function shapeNamer(shapes) {
  const names = differingNames(shapes);
  return (shape) => settingsText(shape, names.length ? names : undefined);
}

// The parameters that have an effect in a trial.
export const activeNames = (trial) =>
  Object.keys(trial.config).filter((name) => !trial.inactive?.includes(name));

// Reads "length=512, dtype=f16" as the command line does.
export function parseSettings(text) {
  const pairs = text.split(/[\s,]+/).filter(Boolean);
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = /^(\w+)=(.+)$/.exec(pair) ?? [];
      if (!name) throw new Error(`"${pair}" is not of the form key=value`);
      if (value === "true" || value === "false") return [name, value === "true"];
      return [name, Number.isFinite(Number(value)) ? Number(value) : value];
    }),
  );
}

export const varyingParameters = ({ parameters }) =>
  parameters.filter(({ values }) => values.length > 1);
