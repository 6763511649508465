// The picture of a tensor that a spec asks to have previewed, such as a routing mask.
import { h } from "../base/dom.js";
import { count, digits, percent } from "../base/format.js";
import { cssValue, theme } from "../base/theme.js";
import { scaleColour, scaleLegend } from "./colours.js";

const CATEGORY_COLOURS = ["sunken", "winner", "accent", "green", "pink", "sky", "muted"];

function colourOf({ legend }) {
  if (!legend) return (byte) => scaleColour(byte / 255);
  if (legend.length > CATEGORY_COLOURS.length)
    return (byte) => scaleColour(byte / (legend.length - 1));
  const colours = CATEGORY_COLOURS.map(cssValue);
  return (byte) => colours[byte];
}

function paint(canvas, preview, cells) {
  const colour = colourOf(preview);
  const context = canvas.getContext("2d");
  cells.forEach((byte, i) => {
    context.fillStyle = colour(byte);
    context.fillRect(i % preview.columns, Math.floor(i / preview.columns), 1, 1);
  });
}

function legendOf(preview, cells) {
  if (!preview.legend) return scaleLegend(digits(preview.low), digits(preview.high));
  const colour = colourOf(preview);
  return preview.legend.map((text, value) => {
    const share = cells.filter((byte) => byte === value).length / cells.length;
    const swatch = h("span.swatch", { style: { background: colour(value) } });
    return h("span.legend", swatch, `${text} ${percent(share)}`);
  });
}

export function previewPicture(preview) {
  const cells = Uint8Array.from(atob(preview.cells), (character) => character.charCodeAt(0));
  const { rows, columns, source_rows, source_columns } = preview;
  const side = (kind, label, size) =>
    h("span", { class: kind }, h("span", "0"), h("span", label), h("span", count(size - 1)));
  const reduced = rows < source_rows || columns < source_columns;
  return h(
    "figure.preview",
    { class: rows === 1 && "one-row" },
    rows > 1 && side("rows", preview.row_label || "row", source_rows),
    h("canvas", {
      role: "img",
      "aria-label": preview.title || preview.name,
      width: columns,
      height: rows,
      paint: [(canvas) => paint(canvas, preview, cells), preview, theme()],
    }),
    side("columns", preview.column_label || "column", source_columns),
    h(
      "figcaption",
      legendOf(preview, cells),
      reduced && h("span", `reduced to ${rows} × ${columns}`),
    ),
  );
}
