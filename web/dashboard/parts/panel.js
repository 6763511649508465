// Panels, and what they show while there is nothing to show.
import { h } from "../base/dom.js";
import { sentence } from "../base/format.js";
import { refreshAll } from "../base/store.js";

export const pageHeading = (title, ...tools) =>
  h(".page-heading", h("h1", title), h(".tools", tools));

// `span` is its share of twelve columns on a wide screen.
export const panel = (title, { span = 12, note, tools } = {}, ...body) =>
  h(
    "section.panel",
    { "aria-label": title, style: { "--span": span } },
    h("header", h("h2", title), note && h("span.note", note), tools && h(".tools", tools)),
    body,
  );

export const empty = (title, ...hint) => h(".state", h("strong", title), h("p", hint));

const ERROR_TITLES = { 0: "No connection", 400: "This view cannot be shown", 404: "Not found" };

const failure = (error) =>
  h(
    ".state.failure",
    { role: "alert" },
    h("strong", ERROR_TITLES[error.status] ?? "This could not be loaded"),
    h("p", sentence(error.message)),
    error.status === 400 && location.hash.includes("?")
      ? h("a.button", { href: location.hash.split("?")[0] }, "Reset the view")
      : h("button", { type: "button", onclick: () => refreshAll() }, "Try again"),
  );

// Describes the readings once all have come. While newer ones load, the old ones stay, dimmed.
export function loaded(readings, describe) {
  const all = [readings].flat();
  const missing = all.filter((reading) => !reading.data);
  const failed = missing.find((reading) => reading.error && !reading.loading);
  if (failed) return failure(failed.error);
  if (missing.length) return h(".state.loading", { role: "status" }, "Loading…");
  return h(
    ".loaded",
    { class: all.some((reading) => reading.loading) && "outdated" },
    describe(...all.map((reading) => reading.data)),
  );
}

// A list of [label, value]; those with no value are left out.
export const facts = (pairs, kind = "facts") =>
  h(
    "dl",
    { class: kind },
    pairs.map(
      ([label, value]) =>
        value != null && value !== false && h("div", h("dt", label), h("dd", value)),
    ),
  );

export const figures = (pairs) => facts(pairs, "figures");
