// The winner under the chosen budget, and the rows that it is judged against.
import { h } from "../../base/dom.js";
import * as format from "../../base/format.js";
import { trialHref } from "../../base/links.js";
import { splitFrontier } from "../../charts/frontier.js";
import { errorColumns, errorText, inputsNote } from "../../parts/accuracy.js";
import { badge, provisionalBadge } from "../../parts/badges.js";
import { energyColumn } from "../../parts/energy.js";
import { footprintColumn } from "../../parts/footprint.js";
import { empty, figures } from "../../parts/panel.js";
import { configChanges, configChips } from "../../parts/settings.js";
import { numeric, prose, table } from "../../parts/table.js";

const trialLink = (name, { id }, text = id) => h("a", { href: trialHref(name, id) }, text);

function tiesNote(name, { ties, winner }) {
  if (!ties.length) return winner.finalist && h("p.note", "No other finalist ties with it.");
  const links = ties.map((tie, i) => [i > 0 && ", ", trialLink(name, tie)]);
  return h("p.note", `It ties with ${format.plural(ties.length, "other")}: `, links);
}

function savingNote(name, { winner, fastest }) {
  if (!fastest?.joules || !winner.joules) return null;
  if (fastest.id === winner.id) return h("p.note", "It is also the fastest.");
  return h(
    "p.note",
    "Against ",
    trialLink(name, fastest, "the fastest"),
    `: ${format.lag(winner.joules, fastest.joules)} energy, ${format.lag(winner.ms, fastest.ms)} time.`,
  );
}

export function winnerCard(name, choice) {
  const { winner, default: usual } = choice;
  if (!winner) return empty("No winner", format.sentence(choice.why ?? ""));
  const differs = usual && usual.id !== winner.id;
  return h(
    ".stack",
    h(
      ".headline",
      h("strong", format.time(winner.ms)),
      choice.provisional && provisionalBadge(),
      trialLink(name, winner, `Trial ${winner.id}`),
      h(
        "span.muted.interval",
        winner.ms_low == null
          ? "No interval was measured"
          : `95% interval ${format.interval(winner)}`,
      ),
    ),
    figures([
      ["Energy", winner.joules && format.energy(winner.joules)],
      ["Gain", format.ratio(choice.gain)],
      ["Error", errorText(winner)],
      ["Footprint", winner.footprint_bytes && format.bytes(winner.footprint_bytes)],
      ["Throughput", choice.tflops && format.quantity(choice.tflops, "TFLOP/s")],
      ["Bandwidth", choice.gb_per_s && format.quantity(choice.gb_per_s, "GB/s")],
    ]),
    savingNote(name, choice),
    h("p.note", "Error measured on: ", inputsNote(winner)),
    configChips(winner, usual),
    differs &&
      h("p.note", "Marked values differ from ", trialLink(name, usual, "the default"), "."),
    tiesNote(name, choice),
  );
}

export function contenders(name, choice) {
  const { winner, ties, fastest, frontier, smaller, default: usual, max_error } = choice;
  const groups = {
    winner: [winner],
    tie: ties,
    fastest: [fastest],
    ...splitFrontier(frontier),
    smaller,
    default: [usual],
  };
  const all = Object.values(groups).flat();
  const byId = new Map(all.filter((row) => row?.ms).map((row) => [row.id, row]));
  const rows = [...byId.values()].sort((a, b) => a.ms - b.ms);

  const roles = ({ id, error }) => [
    Object.entries(groups).map(
      ([role, holders]) =>
        holders.some((row) => row?.id === id) && [badge(role, role === "winner" && "active"), " "],
    ),
    error > max_error && badge("over budget", "caution"),
  ];
  const columns = [
    numeric("Trial", (row) => trialLink(name, row)),
    { title: "Is", cell: roles },
    numeric("Time", ({ ms }) => format.time(ms)),
    numeric("95% interval", format.interval),
    numeric("To winner", (row) => (row.id === winner?.id ? "" : format.lag(row.ms, winner?.ms))),
    energyColumn(rows),
    footprintColumn(rows),
    ...errorColumns(),
    prose(winner ? "Differs from the winner in" : "Configuration", (row) =>
      configChanges(row, winner, ""),
    ),
  ];
  return table("Contenders", columns, rows, {
    key: ({ id }) => id,
    marked: ({ id }) => id === winner?.id,
  });
}
