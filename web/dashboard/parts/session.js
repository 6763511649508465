// Signing in and out, and what the token allows.
import { call } from "../base/api.js";
import { h, redraw } from "../base/dom.js";
import { sentence } from "../base/format.js";
import { listen } from "../base/live.js";
import { read, refreshAll } from "../base/store.js";
import { forgetToken, keepToken, onTokenOfOtherTab, token } from "../base/token.js";
import { button, field, input } from "./controls.js";
import { closeDialog, openDialog } from "./dialog.js";

let complaint = "";

export const readSession = () => read(["session"]);
export const mayWrite = () => readSession().data?.access === "write";

function startAfresh() {
  refreshAll();
  listen();
}

// The link that `tiletune dashboard` prints. A browser does not send a fragment to the server. The
// token ends with that server, so it is remembered, and other tabs are signed in too.
function takeTokenFromLink() {
  const [, text] = /^#token=(\w+)$/.exec(location.hash) ?? [];
  if (!text) return false;
  keepToken(text, true);
  history.replaceState(null, "", "#/campaigns");
  return true;
}

// Call it before watchRoute.
export function watchSession() {
  takeTokenFromLink();
  addEventListener("hashchange", () => takeTokenFromLink() && startAfresh());
  onTokenOfOtherTab(startAfresh);
}

async function signIn(event) {
  event.preventDefault();
  const { secret, remember } = event.target.elements;
  const bearer = secret.value.trim();
  try {
    if (!/^[!-~]+$/.test(bearer) || !(await call("session", { bearer })).signed_in)
      throw new Error("this token is unknown, expired or revoked");
    keepToken(bearer, remember.checked);
    complaint = "";
    closeDialog();
    startAfresh();
  } catch (error) {
    complaint = sentence(error.message);
  }
  redraw();
}

export function signOut() {
  forgetToken();
  startAfresh();
}

export const signInForm = (...moreButtons) =>
  h(
    "form.stack",
    { onsubmit: signIn },
    readSession().data?.access === "none" &&
      h("p", "Open the link that ", h("code", "tiletune dashboard"), " printed, or give a token."),
    h(
      "p",
      "Make a token on the server with ",
      h("code", "tiletune grant read NAME"),
      ", or with ",
      h("code", "write"),
      " to submit and steer campaigns.",
    ),
    field("Token", input("secret", { type: "password", required: true, autofocus: true })),
    h(
      "label.check",
      h("input", { type: "checkbox", name: "remember" }),
      "Remember it in this browser",
    ),
    complaint && h("p.complaint", { role: "alert" }, complaint),
    h(".tools", h("button.primary", { type: "submit" }, "Sign in"), moreButtons),
  );

export function askToSignIn() {
  complaint = "";
  openDialog("Sign in", () => signInForm(button("Close", closeDialog)));
}

export function sessionControls() {
  const session = readSession().data;
  if (token() && session?.signed_in)
    return [h("span.muted.access", `${session.access} token`), button("Sign out", signOut)];
  return session?.access !== "none" && button("Sign in", askToSignIn);
}
