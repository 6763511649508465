// Tables, and paging through them.
import { h } from "../base/dom.js";
import { count } from "../base/format.js";
import { change, route } from "../base/route.js";
import { button } from "./controls.js";

function heading({ title, kind, sort }, sorting) {
  if (!sort) return h("th", { scope: "col", class: kind }, title);
  const sorted = sorting.sort === sort;
  // Presses go from rising to falling, and back to the table's own order.
  const order = sorted ? { asc: "desc", desc: null }[sorting.order] : "asc";
  const direction = sorting.order === "asc" ? "ascending" : "descending";
  return h(
    "th",
    { scope: "col", class: kind, "aria-sort": sorted ? direction : null },
    h(
      "button.sort",
      { type: "button", onclick: () => change({ sort: order && sort, order, offset: null }) },
      title,
    ),
  );
}

// A column is {title, cell: function of a row, kind: a class, sort: its name in the URL}, or false.
// It scrolls back to its top when `page` changes. One that does not sort folds on a narrow screen.
export function table(label, allColumns, rows, { key, marked, sorting, page } = {}) {
  const columns = allColumns.filter(Boolean);
  const line = (row) =>
    h(
      "tr",
      { key: key?.(row), class: marked?.(row) && "marked" },
      columns.map(({ title, cell, kind }) =>
        h("td", { class: kind, "data-title": title }, [cell(row)]),
      ),
    );
  const headings = columns.map((column) => heading(column, sorting));
  return h(
    ".scroller",
    { paint: [(scroller) => scroller.scrollTo({ top: 0 }), page] },
    h(
      "table",
      { "aria-label": label, class: !sorting && "folding" },
      h("thead", h("tr", headings)),
      h("tbody", rows.map(line)),
    ),
  );
}

export const numeric = (title, cell, sort) => ({ title, cell, sort, kind: "number" });
export const prose = (title, cell) => ({ title, cell, kind: "prose" });

const goToOffset = (to) => change({ offset: to || null });

export function offsetPager({ total, offset, items }, size, goTo = goToOffset) {
  const last = Math.max(0, Math.ceil(total / size) - 1) * size;
  const step = (label, to, disabled) => button(label, () => goTo(to), { disabled });
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    items.length > 0 &&
      h("span", `${count(offset + 1)}–${count(offset + items.length)} of ${count(total)}`),
    step("First", 0, offset === 0),
    step("Previous", Math.max(0, offset - size), offset === 0),
    step("Next", offset + size, offset >= last),
    step("Last", last, offset === last),
  );
}

const LONG_TABLE_ROWS = 100;

// For a list with a row for each shape, of which there may be thousands. Unless the URL names a page,
// it shows the one with the marked row.
export function longTable(label, columns, rows, options = {}) {
  const total = rows.length;
  if (total <= LONG_TABLE_ROWS) return table(label, columns, rows, options);
  const asked = route.query.row ?? (options.marked ? rows.findIndex(options.marked) : 0);
  const row = Math.min(Math.max(Number(asked) || 0, 0), total - 1);
  const offset = Math.floor(row / LONG_TABLE_ROWS) * LONG_TABLE_ROWS;
  const items = rows.slice(offset, offset + LONG_TABLE_ROWS);
  return [
    table(label, columns, items, { ...options, page: offset }),
    offsetPager({ total, offset, items }, LONG_TABLE_ROWS, (to) => change({ row: String(to) })),
  ];
}

// For the lists that the API pages by `after`.
export const cursorPager = (next) =>
  (next != null || route.query.after) &&
  h(
    "nav.pager",
    { "aria-label": "Pages" },
    button("First", () => change({ after: null }), { disabled: !route.query.after }),
    button("Next", () => change({ after: next }), { disabled: next == null }),
  );
