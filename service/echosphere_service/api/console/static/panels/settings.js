// A form for the model's settings, made from their schema.

import { NothingDone, act, configure } from "../actions.js";
import { find, make, write } from "../dom.js";

// The rate has its own form. The others describe the stored profiles, and are not for tuning.
const LEFT_OUT = ["false_reject_rate", "cells", "cell_metres", "reading"];

const form = find("#settings");
let settings = [];

export function resetSettings() {
  settings = [];
  find("#setting-fields").replaceChildren();
}

/** A field that is being edited keeps its text when the model changes. */
export function showSettings(schema, { settings: values, classes }) {
  if (!settings.length) {
    const tunable = Object.entries(schema.properties).filter(([name]) => !LEFT_OUT.includes(name));
    settings = tunable.map(([name, rules]) => settingFor(name, rules));
    find("#setting-fields").replaceChildren(...settings.map(({ row }) => row));
  }
  for (const setting of settings) setting.show(values[setting.name], classes);
  markEdits();
}

function settingFor(name, rules) {
  const kinds = (rules.anyOf ?? [rules]).filter(({ type }) => type !== "null");
  const optional = kinds.length < (rules.anyOf?.length ?? 0);
  const shares = kinds[0].additionalProperties ?? Object.values(kinds[0].patternProperties ?? {})[0];
  const { node, ...editor } = shares ? byClass(name, shares) : single(name, kinds, optional);
  const help = make("small", {}, rules.description ?? "");
  const row = make("div", { className: "setting" }, make("code", {}, name), node, help);
  return { name, row, ...editor };
}

/** An editor can `show` a value, `read` its own, tell if that is `edited`, and `keep` or `revert` it. */
function single(name, kinds, optional) {
  const [{ type, enum: choices = type === "boolean" ? [false, true] : null, ...limits }] = kinds;
  const numeric = kinds.every((kind) => ["number", "integer"].includes(kind.type));
  const structured = ["array", "object"].includes(type);
  const asText = (value) => (value === null ? "" : structured ? JSON.stringify(value) : String(value));
  const node = make(choices ? "select" : "input", { name, ariaLabel: name, required: !optional });
  const option = (value) => new Option(value ?? "automatic", asText(value));
  if (choices) node.append(...(optional ? [null, ...choices] : choices).map(option));
  else Object.assign(node, { autocomplete: "off", placeholder: optional ? "automatic" : "" });
  if (numeric && !choices) {
    const { minimum: min = limits.exclusiveMinimum ?? "", maximum: max = limits.exclusiveMaximum ?? "" } = limits;
    Object.assign(node, { type: "number", step: type === "integer" ? 1 : "any", min, max });
  }
  let saved = node.value;
  return {
    node,
    edited: () => node.value !== saved,
    revert: () => (node.value = saved),
    keep: () => (saved = node.value),
    show(value) {
      if (node.value === saved) node.value = asText(value);
      saved = asText(value);
    },
    read() {
      const text = node.value;
      if (text === "") return null;
      if (choices) return choices.find((each) => asText(each) === text);
      if (structured) return parsed(name, text);
      const whole = /^-?\d+$/.test(text) && kinds.some((kind) => kind.type === "integer");
      return numeric || whole ? Number(text) : text;
    },
  };
}

function parsed(name, text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new NothingDone(`${name} must be JSON`);
  }
}

/** A setting that maps classes to values has a field for each class. */
function byClass(name, rules) {
  const node = make("details", {}, make("summary"));
  const editors = new Map();
  const all = () => [...editors.values()];
  return {
    node,
    edited: () => all().some((editor) => editor.edited()),
    revert: () => all().forEach((editor) => editor.revert()),
    keep: () => all().forEach((editor) => editor.keep()),
    show(value, classes) {
      const values = new Map(Object.entries(value ?? {}));
      const labels = new Set([...classes.map(({ label }) => String(label)), ...values.keys()]);
      for (const gone of [...editors.keys()].filter((label) => !labels.has(label))) {
        editors.get(gone).node.parentNode.remove();
        editors.delete(gone);
      }
      for (const label of labels) {
        if (!editors.has(label)) {
          editors.set(label, single(`${name} of ${label}`, [rules], true));
          node.append(make("label", {}, make("span", {}, label), editors.get(label).node));
        }
        editors.get(label).show(values.get(label) ?? null);
      }
      write(node.firstChild, values.size ? `${values.size} set` : "none set");
    },
    read() {
      const entries = [...editors].map(([label, editor]) => [label, editor.read()]);
      return Object.fromEntries(entries.filter(([, value]) => value !== null));
    },
  };
}

function markEdits() {
  for (const { row, edited } of settings) row.classList.toggle("edited", edited());
}

function revert() {
  for (const setting of settings) setting.revert();
  markEdits();
}

form.oninput = markEdits;
find("#revert").onclick = revert;
// Only what was edited is sent, so that another operator's changes to the rest stand.
form.onsubmit = (event) => {
  event.preventDefault();
  act(find("button.primary", form), async () => {
    const edited = settings.filter((setting) => setting.edited());
    if (!edited.length) throw new NothingDone("no setting has been edited");
    const changes = Object.fromEntries(edited.map(({ name, read }) => [name, read()]));
    const message = await configure(changes);
    for (const setting of edited) setting.keep();
    return message;
  });
};
