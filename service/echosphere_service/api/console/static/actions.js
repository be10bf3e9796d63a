// Changing the model from a button: once for each press, and with a true word on how it went.

import { change, refused } from "./api.js";
import { find, toast, write } from "./dom.js";

// The second press of a double-click must not act on what the first has made of the button.
const REST_MS = 600;

let path, refresh;

/** `path(tail)` is of the model on show, and `refresh()` brings the page up to date. */
export function startActions(page) {
  ({ path, refresh } = page);
}

/** Ends an action with a message that is neither a success nor the service's refusal. */
export class NothingDone extends Error {}

export const post = (tail, body) => change(path(tail), body);

/** Runs `work`, which returns its message. The button is never `disabled`, which drops focus. */
export async function act(button, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true;
  try {
    toast(await work());
  } catch (error) {
    if (error instanceof NothingDone || refused(error)) toast(`Not done: ${error.message}.`, "bad");
    else toast(`This may or may not have been done: ${error.message}. It is safe to try again.`, "warn");
  }
  refresh();
  setTimeout(() => (button.ariaDisabled = null), REST_MS);
}

/** Labels `targets`, such as `{tracks: [id]}`. Returns the answer, and words for the class. */
export async function teach(targets, label) {
  const address = path("/labels");
  const send = (more) => change(address, { ...targets, labels: [label], ...more });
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
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}
