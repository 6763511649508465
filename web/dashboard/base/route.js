// The URL's fragment, which holds all that restores a view: #/campaigns/NAME/trials?sort=ms.
import { redraw } from "./dom.js";

export const route = { path: [], query: {} };

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

// Also for the API, which reads "+" as a plus and so cannot be given URLSearchParams. Empty values are
// left out, and a list repeats its name.
export function address(path, query = {}) {
  const readable = (value) => encodeURIComponent(value).replace(/%(3A|3B|2C)/g, decodeURIComponent);
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => value != null && value !== "")
      .map((value) => `${name}=${readable(value)}`),
  );
  return path.map(encodeURIComponent).join("/") + (pairs.length ? `?${pairs.join("&")}` : "");
}

export const href = (path, query) => `#/${address(path, query)}`;
export const hrefWith = (changes) => href(route.path, { ...route.query, ...changes });
export const pick = (names) => Object.fromEntries(names.map((name) => [name, route.query[name]]));

function splitOnce(text, mark) {
  const at = text.indexOf(mark);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + 1)];
}

function readLocation() {
  const [path, query] = splitOnce(location.hash.slice(1), "?");
  const pairs = query.split("&").map((pair) => splitOnce(pair, "=").map(decode));
  route.path = path.split("/").filter(Boolean).map(decode);
  route.query = Object.fromEntries(pairs.filter(([, value]) => value));
  redraw();
}

export function go(link) {
  location.hash = link;
}

// Changes the query. A stream of changes, as from a slider or from typing, adds nothing to the history.
export function change(changes, { passing = false } = {}) {
  const link = hrefWith(changes);
  if (link !== location.hash) history[passing ? "replaceState" : "pushState"](null, "", link);
  readLocation();
}

export function watchRoute() {
  addEventListener("hashchange", readLocation);
  readLocation();
}
