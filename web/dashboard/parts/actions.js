// Pausing, resuming and cancelling a campaign of the fleet.
import { call } from "../base/api.js";
import { h } from "../base/dom.js";
import { address } from "../base/route.js";
import { refreshAll } from "../base/store.js";
import { isActive } from "./badges.js";
import { button } from "./controls.js";
import { closeDialog, openDialog } from "./dialog.js";
import { act } from "./notices.js";
import { askToSignIn, mayWrite } from "./session.js";

const PAST = { pause: "Paused", resume: "Resumed", cancel: "Cancelled" };

function order(name, verb) {
  const path = address(["campaigns", name, verb]);
  act(path, async () => {
    await call(path, { method: "POST" });
    refreshAll();
    return `${PAST[verb]} ${name}`;
  });
}

function confirmCancel(name) {
  const cancel = () => {
    closeDialog();
    order(name, "cancel");
  };
  openDialog("Cancel this campaign?", () =>
    h(
      ".stack",
      h(
        "p",
        h("strong", name),
        " ends now. Its trials are kept, and submitting it again resumes it.",
      ),
      h(".tools", button("Keep it", closeDialog), button("Cancel it", cancel, { class: "danger" })),
    ),
  );
}

export function campaignActions(campaign) {
  const { name, state, local } = campaign;
  if (local || !isActive(campaign)) return null;
  const guarded = (label, action) =>
    mayWrite()
      ? button(label, action)
      : button(label, askToSignIn, { class: "locked", title: "Needs a write token" });
  return h(
    "span.tools",
    state === "paused"
      ? guarded("Resume", () => order(name, "resume"))
      : guarded("Pause", () => order(name, "pause")),
    guarded("Cancel", () => confirmCancel(name)),
  );
}
