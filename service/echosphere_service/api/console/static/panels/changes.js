// The notice that someone else has changed the model.

import { acting, madeHere } from "../actions.js";
import { find, write } from "../dom.js";
import { isRoutine, updateInWords } from "../updates.js";
import { timeOfDay } from "../words.js";

const notice = find("#changed");
let seen, unread;

export function dismissChanges() {
  [unread, notice.hidden] = [0, true];
}

export function resetChanges() {
  seen = null;
  dismissChanges();
}

find(".dismiss", notice).onclick = dismissChanges;

export const unseenUpdates = (version) => version - (seen ?? version);

export function announce(text) {
  write(find("span", notice), (notice.title = text));
  notice.hidden = false;
}

export function noteChanges({ version, updates }) {
  // Until an action is answered, its update cannot be told from another's.
  if (acting()) return;
  const fresh = updates.filter((update) => update.version > (seen ?? version));
  const news = fresh.filter((update) => !isRoutine(update) && !madeHere(update.version));
  seen = version;
  if (!news.length) return;
  unread += news.length;
  const others = unread > 1 ? ` (and ${unread - 1} more)` : "";
  announce(`${updateInWords(news[0])}, at ${timeOfDay(news[0].time)}${others}.`);
}
