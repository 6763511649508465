// What surrounds every view: the navigation, the connection's state, notices and the dialog.
import { h } from "../base/dom.js";
import { connection } from "../base/live.js";
import { otherTheme, switchTheme } from "../base/theme.js";
import { button } from "./controls.js";
import { dialog } from "./dialog.js";
import { notices } from "./notices.js";
import { loaded, panel } from "./panel.js";
import { readSession, sessionControls, signInForm, signOut } from "./session.js";
import { showShortcuts } from "./shortcuts.js";

const SECTIONS = [
  ["campaigns", "Campaigns", "c"],
  ["compare", "Compare", "m"],
  ["best", "Best known", "b"],
  ["releases", "Releases", "r"],
  ["fleet", "Fleet", "f"],
];

const CONNECTION_LABELS = {
  connecting: "Not connected",
  live: "Live",
  lost: "Disconnected",
  away: "No database",
};

const focusMain = () => document.querySelector("main").focus({ preventScroll: true });

function topBar(view) {
  const link = ([section, label, key]) =>
    h(
      "a",
      { href: `#/${section}`, "aria-current": view.section === section, "data-keys": `g ${key}` },
      label,
    );
  return h(
    "header.top",
    button("Skip to the content", focusMain, { class: "skip" }),
    h(
      "a.brand",
      { href: "#/campaigns" },
      h("img", { src: "dashboard/icon.svg", alt: "" }),
      "tiletune",
    ),
    h("nav", { "aria-label": "Sections" }, SECTIONS.map(link)),
    h(
      ".tools",
      h("span.connection", { class: connection.state }, CONNECTION_LABELS[connection.state]),
      button("Keys", showShortcuts, { class: "quiet keys-button" }),
      button(otherTheme() === "dark" ? "Dark" : "Light", switchTheme, {
        class: "quiet",
        title: `Use the ${otherTheme()} theme`,
      }),
      sessionControls(),
    ),
  );
}

function banner(session) {
  const say = (...text) => h(".banner", { role: "alert" }, text);
  const stale = "What is shown may be out of date. Trying again…";
  if (connection.state === "lost") return say(`The server does not answer. ${stale}`);
  if (connection.state === "away")
    return say(`The server cannot reach its database. ${stale} ${connection.message}`);
  return (
    session?.rejected &&
    say(
      "Your token has expired, was revoked, or is from an earlier dashboard. ",
      button("Forget it", signOut),
    )
  );
}

// A new page starts at its top, with the focus in it.
function arrive() {
  scrollTo(0, 0);
  focusMain();
}

export function shell(view) {
  const session = readSession();
  const content = ({ access }) =>
    access === "none"
      ? h(".alone", panel("Sign in to see this server", {}, signInForm()))
      : view.describe();
  return [
    topBar(view),
    banner(session.data),
    h(
      "main",
      { key: view.page, tabindex: -1, paint: [arrive, view.page] },
      loaded(session, content),
    ),
    notices(),
    dialog(),
  ];
}
