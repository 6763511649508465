// The choice of trials that the brushes and the table share. It lives in the URL, in the API's form:
// where=TILE:0,2;UNROLL:1 lists positions among each parameter's values.
import { change, route } from "./route.js";

export const BRUSH_KEYS = ["where", "ms_from", "ms_to", "error_from", "error_to"];
export const FILTER_KEYS = [...BRUSH_KEYS, "status", "cause"];

export const cleared = (keys) => Object.fromEntries(keys.map((key) => [key, null]));
// Another filter starts at its first page.
export const setFilter = (changes) => change({ ...changes, offset: null, after: null });

export function chosenPositions() {
  const clauses = (route.query.where ?? "").split(";").filter(Boolean);
  return new Map(
    clauses.map((clause) => {
      const [name, positions = ""] = clause.split(":");
      return [name, positions.split(",").map(Number)];
    }),
  );
}

// The `where` of the URL, with these parameters' positions replaced.
export function whereWith(changes) {
  return [...new Map([...chosenPositions(), ...Object.entries(changes)])]
    .filter(([, positions]) => positions.length)
    .map(([name, positions]) => `${name}:${positions.toSorted((a, b) => a - b)}`)
    .join(";");
}

export const choosePositions = (name, positions) =>
  setFilter({ where: whereWith({ [name]: positions }) });

export function togglePosition(name, position) {
  const positions = new Set(chosenPositions().get(name));
  if (!positions.delete(position)) positions.add(position);
  choosePositions(name, [...positions]);
}
