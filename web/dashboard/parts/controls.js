// Buttons and fields. Those named query… show and set one value of the URL.
import { h } from "../base/dom.js";
import { setFilter } from "../base/filter.js";
import { change, route } from "../base/route.js";

const TYPING_PAUSE_MS = 250;

// One that is disabled stays focusable, so that reaching the last page does not lose the focus.
export const button = (label, action, { disabled = false, ...props } = {}) =>
  h(
    "button",
    { type: "button", "aria-disabled": disabled, onclick: disabled ? null : action, ...props },
    label,
  );

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export const input = (name, props) =>
  h("input", { type: "text", name, autocomplete: "off", spellcheck: "false", ...props });

export const option = ([value, label = value]) => h("option", { key: value, value }, label);

// Options are [value, label]. A value from the URL that is none of them is added.
export const select = (name, options, value, choose, props) =>
  h(
    "select",
    { name, value, onchange: (event) => choose(event.target.value), ...props },
    options.map(option),
    options.every(([each]) => each !== value) && option([value]),
  );

export const querySelect = (name, options) =>
  select(name, options, route.query[name] ?? options[0][0], (chosen) =>
    setFilter({ [name]: chosen }),
  );

let typing;

export function querySearch(name, placeholder) {
  const oninput = ({ target }) => {
    const search = () => change({ [name]: target.value, after: null }, { passing: true });
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && search(), TYPING_PAUSE_MS);
  };
  return input(name, { type: "search", placeholder, value: route.query[name] ?? "", oninput });
}

// Takes effect on Enter or on leaving it, unless `check` throws, whose message is then shown.
export function queryInput(name, check, props) {
  const oninput = ({ target }) => target.setCustomValidity("");
  const onchange = ({ target }) => {
    try {
      const text = target.value.trim();
      setFilter({ [name]: text && check(text) });
    } catch (error) {
      target.setCustomValidity(error.message);
      target.reportValidity();
    }
  };
  return input(name, { value: route.query[name] ?? "", oninput, onchange, ...props });
}

export function parseAmount(text) {
  const value = Number(text);
  if (Number.isFinite(value) && value >= 0) return value;
  throw new Error(`"${text}" is not a number of zero or more, such as 0.5 or 1e-3`);
}

export const queryNumber = (name, props) =>
  queryInput(name, (text) => parseAmount(text) >= 0 && text, { class: "short", ...props });
