// An entry of the model's history, in words.

import { counted, listed, percent } from "./words.js";

const LISTED_CLASSES = 3;
const MOVES = ["stored", "restored", "removed", "evicted"];

const DEEDS = {
  learn: ({ source }) => (source === "stream" ? "Learned from the stream" : "Learned"),
  negatives: () => "Learned negative examples",
  label: () => "Late label",
  undo: ({ call }) => `Undid version ${call}`,
  redo: ({ call }) => `Redid version ${call}`,
  unlearn: ({ label, update }) => `Unlearned ${label ?? `version ${update}`}`,
  configure: ({ changed }) => Object.entries(changed).map(settingChange).join("; ") || "No setting changed",
  calibrate: () => "Calibrated",
  rollback: ({ to }) => `Rolled back to version ${to}`,
  import: () => "Imported",
};

export function settingChange([name, values]) {
  const shown = (value) => {
    if (name === "false_reject_rate") return percent(value, 1);
    return value === null ? "automatic" : typeof value === "object" ? JSON.stringify(value) : value;
  };
  return `${name} from ${shown(values[0])} to ${shown(values[1])}`;
}

export function updateInWords(update) {
  const moves = MOVES.filter((move) => update[move]).map((move) => `${counted(update[move], "sample")} ${move}`);
  const created = update.created?.length ? [`new: ${listed(update.created, LISTED_CLASSES)}`] : [];
  return [DEEDS[update.kind]?.(update) ?? update.kind, ...moves, ...created].join(", ");
}

/** Labels may come many times a second, and have a list of their own. */
export const isRoutine = ({ kind, source, created }) =>
  !created?.length && (source === "stream" || ["label", "undo", "redo"].includes(kind));
