// Configurations and shapes on the page.
import { h } from "../base/dom.js";
import {
  activeNames,
  settingsText,
  sharedNames,
  valuesDiffer,
  valueText,
} from "../base/settings.js";

export const settingChips = (settings, names = Object.keys(settings), isMarked = () => false) =>
  names.length > 0 &&
  h(
    "span.settings",
    names.map((name) => [
      h(
        "span.setting",
        { class: isMarked(name) && "marked" },
        h("span", `${name}=`),
        valueText(settings[name]),
      ),
      " ",
    ]),
  );

// With what differs from `other` marked, where there is one.
export const configChips = (trial, other) =>
  settingChips(
    trial.config,
    activeNames(trial),
    (name) => other != null && valuesDiffer(other.config[name], trial.config[name]),
  );

export function configChanges(trial, other, whenSame) {
  const names = activeNames(trial).filter((name) =>
    valuesDiffer(trial.config[name], other?.config[name]),
  );
  return names.length ? settingChips(trial.config, names) : h("span.muted", whenSame);
}

// What the shapes' names leave out.
export function sharedShapeNote(shapes) {
  const names = sharedNames(shapes);
  const some = names.length > 0 && names.length < Object.keys(shapes[0]).length;
  return some && h("span.note", `All with ${settingsText(shapes[0], names)}`);
}
