// Submitting a built-in kernel to the fleet.
import { call } from "../base/api.js";
import { h } from "../base/dom.js";
import * as format from "../base/format.js";
import { campaignHref } from "../base/links.js";
import { go, route } from "../base/route.js";
import { parseSettings, settingsText, shapeNamer } from "../base/settings.js";
import { read } from "../base/store.js";
import { button, field, input, option, parseAmount, querySelect } from "../parts/controls.js";
import { act } from "../parts/notices.js";
import { empty, loaded, pageHeading } from "../parts/panel.js";
import { askToSignIn, mayWrite, readSession } from "../parts/session.js";

const TIMINGS = ["warm", "cold", "warm-graph", "cold-graph", "rotating"];

// Empty fields are left out, so that the server takes the spec's or the stored campaign's values.
function submission(form) {
  const value = (name, parse = String) => {
    const text = form.elements[name].value.trim();
    try {
      return text ? parse(text) : undefined;
    } catch (error) {
      form.elements[name].focus();
      throw new Error(`${form.elements[name].labels[0].firstChild.textContent}: ${error.message}`);
    }
  };
  const parts = (text, mark) =>
    text
      .split(mark)
      .map((part) => part.trim())
      .filter(Boolean);
  return {
    kernel: value("kernel"),
    name: value("campaign"),
    shapes: value("shapes", (text) => parts(text, "\n").map(parseSettings)),
    strategy: value("strategy"),
    timing: value("timing"),
    objective: value("objective"),
    max_slowdown: value("max_slowdown", parseAmount),
    seed: value("seed", Number),
    max_error: value("max_error", parseAmount),
    orders: {
      trials: value("trials", Number),
      seconds: value("minutes", (text) => 60 * parseAmount(text)),
      priority: value("priority", Number),
      devices: value("devices", (text) => parts(text, ",")),
    },
  };
}

function onsubmit(event) {
  event.preventDefault();
  act("submit", async () => {
    const { name } = await call("campaigns", { method: "POST", body: submission(event.target) });
    go(campaignHref(name));
    return `Submitted ${name}`;
  });
}

const choice = (name, values) =>
  h("select", { name }, [["", "default"], ...values.map((value) => [value])].map(option));
const whole = (name, props) => input(name, { type: "number", min: 0, ...props });

function form({ items, strategies }) {
  if (!items.length) return empty("This server has no built-in kernels");
  const kernel = items.find(({ name }) => name === route.query.kernel) ?? items[0];
  const shapes = kernel.shapes.map(shapeNamer(kernel.shapes)).join("\n");
  return h(
    "form.stack",
    { onsubmit },
    !readSession().data.fleet &&
      h(
        "p.callout",
        "No fleet is running, so a campaign would wait until ",
        h("code", "tiletune serve"),
        " starts.",
      ),
    field(
      "Kernel",
      querySelect(
        "kernel",
        items.map(({ name, language }) => [name, `${name} (${language})`]),
      ),
      kernel.description,
    ),
    field(
      "Name",
      input("campaign", { placeholder: "made from the kernel's" }),
      "A name that exists resumes that campaign.",
    ),
    field(
      "Shapes",
      h("textarea", {
        name: "shapes",
        rows: 5,
        spellcheck: "false",
        placeholder: shapes,
      }),
      [
        "One to a line; with none, the spec's. Missing keys come from ",
        h("code", settingsText(kernel.shapes[0])),
      ],
    ),
    h(
      ".fields",
      field("Trials a shape", whole("trials", { value: "200", placeholder: "no limit" })),
      field("Time limit (minutes)", input("minutes", { placeholder: "no limit" })),
      field("Error budget", input("max_error", { placeholder: format.budget(kernel.max_error) })),
      field("Devices", input("devices", { placeholder: "any, or H100, sm_80" })),
      field("Strategy", choice("strategy", strategies)),
      field("Timing", choice("timing", TIMINGS)),
      field("Objective", choice("objective", ["time", "energy"])),
      field("Most slowdown for energy (%)", input("max_slowdown", { placeholder: "50" })),
      field("Priority", whole("priority", { min: -1000, max: 1000, placeholder: "0" })),
      field("Seed", whole("seed", { placeholder: "default" })),
    ),
    h(
      ".tools",
      mayWrite()
        ? h("button.primary", { type: "submit" }, "Submit")
        : [
            button("Sign in to submit", askToSignIn, { class: "primary" }),
            h("span.muted", "It needs a write token."),
          ],
    ),
  );
}

export const submitView = () =>
  h(".alone", pageHeading("New campaign"), h(".panel", loaded(read(["kernels"]), form)));
