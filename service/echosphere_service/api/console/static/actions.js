// Changing the model from a button: once for each press, and with a true word on how it went.

import { call, change, refused } from "./api.js";
import { ask, find, toast, write } from "./dom.js";
import { updateInWords } from "./updates.js";

// The second press of a double-click must not act on what the first has made of the button.
const REST_MS = 600;

let path, refresh;
let underWay = 0;
const ownVersions = new Set();

/** `path(tail)` is of the model on show, and `refresh()` brings the page up to date. */
export function startActions(page) {
  ({ path, refresh } = page);
}

/** Ends an action with a message that is neither a success nor the service's refusal. */
export class NothingDone extends Error {}

export const acting = () => underWay > 0;

export const madeHere = (version) => ownVersions.has(version);

export const forgetActions = () => ownVersions.clear();

async function update(address, body, method) {
  const answer = await change(address, body, method);
  ownVersions.add(answer.version);
  return answer;
}

export const get = (tail) => call(path(tail));

export const post = (tail, body) => update(path(tail), body);

/** Changes settings, and returns words for what that did. */
export async function configure(settings) {
  const answer = await update(path(""), settings, "PATCH");
  const remedy = answer.evicted ? ` A rollback to version ${answer.version - 1} brings them back.` : "";
  return `Version ${answer.version}: ${updateInWords(answer)}.${remedy}`;
}

/** Runs `work`, which returns its message. The button is never `disabled`, which drops focus. */
export async function act(button, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true;
  underWay++;
  try {
    toast(await work());
  } catch (error) {
    if (error instanceof NothingDone || refused(error)) toast(`Not done: ${error.message}.`, "bad");
    else toast(`This may or may not have been done: ${error.message}. It is safe to try again.`, "warn");
  }
  underWay--;
  refresh();
  setTimeout(() => (button.ariaDisabled = null), REST_MS);
}

/** Labels `targets`, such as `{tracks: [id]}`. Returns the answer, and words for the class. */
export async function teach(targets, label) {
  const address = path("/labels");
  const send = (more) => update(address, { ...targets, labels: [label], ...more });
  const answer = await send().catch(async (error) => {
    const known = error.answer?.known;
    if (known == null) throw error;
    const choice = await askWhichClass(label, known);
    if (!choice) throw new NothingDone("no class was chosen");
    if (choice === "known") label = known;
    return send(choice === "new" && { insist: true });
  });
  return [answer, answer.created.length ? `${label}, a new class` : label];
}

/** Resolves to "known", to "new", or to nothing if the user backs out. */
function askWhichClass(label, known) {
  const dialog = find("#similar");
  for (const place of dialog.querySelectorAll(".typed")) write(place, label);
  for (const place of dialog.querySelectorAll(".known")) write(place, known);
  return ask(dialog);
}
