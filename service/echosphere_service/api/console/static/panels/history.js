// The model's updates, and rolling back to one of them.

import { act, get, post } from "../actions.js";
import { ask, find, make, toast, write } from "../dom.js";
import { SteadyList } from "../steady.js";
import { isRoutine, settingChange, updateInWords } from "../updates.js";
import { counted, timeOfDay, whole } from "../words.js";

const FIRST_LISTED = 50;
const MOST_LISTED = 3200;
const PREVIEWED = 6;

const dialog = find("#rollback");
const rows = new SteadyList(find("#updates"), {
  key: ({ version }) => version,
  create: () => make("li", {}, make("span"), make("small"), make("button", { type: "button" }, "Back to here")),
  update: showUpdate,
});

let history, wanted;

export function resetHistory() {
  [history, wanted] = [null, FIRST_LISTED];
  rows.clear();
  dialog.close("");
}

export const updatesWanted = () => wanted;

/** `reload()` asks for `updatesWanted()` entries. */
export function startHistory(reload) {
  find("#older").onclick = () => {
    wanted *= 4;
    reload();
  };
  // An answer comes only with a new version, which the list may have been too held to show.
  setInterval(() => history && showHistory(history), 1000);
}

export function showHistory(latest) {
  history = latest;
  rows.show(folded(latest.updates.slice(0, wanted)));
  find("#older").hidden = latest.updates.length < wanted || wanted >= MOST_LISTED;
}

/** A run of learning from the stream is one row, for its last version. */
function folded(updates) {
  const streamed = (update) => update?.source === "stream" && isRoutine(update);
  const runs = [];
  for (const update of updates) {
    const run = runs.at(-1);
    if (streamed(update) && streamed(run)) {
      for (const move of ["stored", "evicted"]) run[move] += update[move];
      run.first = update.version;
    } else runs.push({ ...update });
  }
  return runs;
}

const versionsOf = ({ first, version }) => (first ? `versions ${first}–${version}` : `version ${version}`);

function showUpdate(row, update) {
  const [deed, remark, button] = row.children;
  const { version } = update;
  const limit = version === history.version ? "in force" : version < history.oldest && "out of reach";
  write(deed, updateInWords(update));
  write(remark, [versionsOf(update), timeOfDay(update.time), limit].filter(Boolean).join(" · "));
  button.hidden = Boolean(limit);
  button.ariaLabel = `Roll back to version ${version}`;
  button.onclick = () => rollBack(button, version).catch(({ message }) => toast(`No preview: ${message}.`, "bad"));
}

async function rollBack(button, version) {
  const preview = await get(`/rollback-preview?version=${version}`);
  if (dialog.open || !button.isConnected) return;
  showPreview(preview);
  if (!(await ask(dialog))) return;
  await act(button, async () => {
    const answer = await post("/rollback", { version });
    // The pointer is often left over the list, which would then not show the new version.
    history = null;
    rows.clear();
    return `Rolled back to version ${version}. To take this back, roll back to version ${answer.version - 1}.`;
  });
}

function showPreview({ version, to, removed, restored, classes, changed }) {
  const classChange = ([label, [now, then]]) => {
    if (now && then) return `${label} goes from ${whole(now)} to ${counted(then, "sample")}`;
    return `Class ${label} ${now ? "goes" : "returns"}, with ${counted(now || then, "sample")}`;
  };
  // Classes that go or return matter more than those that shrink or grow.
  const byWeight = Object.entries(classes).toSorted(([, a], [, b]) => b.includes(0) - a.includes(0));
  const lost = folded(history.updates.filter((update) => update.version > to));
  write(find("h2", dialog), `Roll back to version ${to}?`);
  showLines("#rollback-effects", [
    `Samples: ${whole(removed)} removed, ${whole(restored)} restored`,
    ...Object.entries(changed).map(settingChange),
    ...abridged(byWeight.map(classChange)),
  ]);
  write(find("#rollback-count"), `It takes back ${counted(version - to, "update")}, and any made meanwhile:`);
  showLines("#rollback-updates", abridged(lost.map((update) => `${versionsOf(update)}: ${updateInWords(update)}`)));
}

const abridged = (lines) =>
  lines.length > PREVIEWED ? [...lines.slice(0, PREVIEWED), `and ${whole(lines.length - PREVIEWED)} more`] : lines;

const showLines = (list, lines) => find(list).replaceChildren(...lines.map((line) => make("li", {}, line)));
