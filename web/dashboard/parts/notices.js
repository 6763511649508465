// Runs what the user asked for, and says how it went.
import { download } from "../base/api.js";
import { h, redraw } from "../base/dom.js";
import { sentence } from "../base/format.js";
import { address } from "../base/route.js";
import { button } from "./controls.js";

const SHOWN_MS = 5000;

let notice = null;
const underWay = new Set();

function show(next) {
  notice = next;
  redraw();
}

// `work` returns what to say. A failure stays until it is dismissed. An action of this name that is
// still under way is not begun again.
export async function act(name, work) {
  if (underWay.has(name)) return;
  underWay.add(name);
  show(null);
  try {
    const done = { text: await work() };
    show(done);
    setTimeout(() => notice === done && show(null), SHOWN_MS);
  } catch (error) {
    show({ text: sentence(error.message), failed: true });
  } finally {
    underWay.delete(name);
  }
}

export function downloadButton(label, path, query, props) {
  const name = address(path, query);
  const save = ({ target: { form } }) => {
    if (!form || form.reportValidity()) act(name, async () => `Saved ${await download(name)}`);
  };
  return button(label, save, { ...props, class: underWay.has(name) ? "working" : props?.class });
}

export const notices = () =>
  h(
    ".notices",
    { role: "status" },
    notice &&
      h(
        ".notice",
        { class: notice.failed && "failed" },
        h("span", notice.text),
        button("Dismiss", () => show(null), { class: "quiet" }),
      ),
  );
