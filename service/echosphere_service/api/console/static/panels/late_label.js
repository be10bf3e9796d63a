// The form that gives a track or an echo its true class.

import { NothingDone, act, teach } from "../actions.js";
import { find, write } from "../dom.js";
import { counted, echoes, percent } from "../words.js";
import { markNewClass } from "./class_names.js";

const lateLabel = find("#late-label");
const fields = lateLabel.elements;

// `picked` holds the ids of the row that was clicked last, by kind.
let picked, echoesWanted;

export function resetLateLabel() {
  lateLabel.reset();
  proposeTrack(null);
}

export function proposeTrack(track) {
  [picked, echoesWanted] = [{ tracks: track }, false];
  propose("tracks");
}

/** A click on a decision asks why. It means one echo only if the user has said so, or it has no track. */
export function proposeEcho({ track, id }) {
  picked = { tracks: track, ids: id };
  propose(echoesWanted || track === null ? "ids" : "tracks");
}

function propose(kind, otherwise = "") {
  fields.kind.value = kind;
  fields.target.value = picked[kind] ?? otherwise;
  write(find("button", lateLabel), kind === "ids" ? "Teach echo" : "Teach track");
}

const wasPicked = (target) => Object.values(picked).includes(target);

fields.kind.onchange = () => {
  echoesWanted = fields.kind.value === "ids";
  if (fields.target.value && !wasPicked(fields.target.value)) picked = {};
  propose(fields.kind.value, wasPicked(fields.target.value) ? "" : fields.target.value);
};

lateLabel.onsubmit = (event) => {
  event.preventDefault();
  const { kind, target: entered, label } = Object.fromEntries(new FormData(lateLabel));
  // Spaces around a typed id are a slip, but an id from a row is exact.
  const target = wasPicked(entered) ? entered : entered.trim();
  act(find("button", lateLabel), async () => {
    const [answer, named] = await teach({ [kind]: [target] }, label.trim());
    if (answer.missing.length) throw new NothingDone(`${target} is not among the recent echoes`);
    if (!answer.learned) throw new NothingDone(`${target} has been labelled already`);
    fields.label.value = "";
    markNewClass(lateLabel);
    const learned = kind === "tracks" ? `${echoes(answer.learned)} of ${target}` : echoes(answer.learned);
    const corrected = answer.corrected ? ` This corrects ${counted(answer.corrected, "earlier label")}.` : "";
    const right = answer.score.echoes ? ` ${percent(answer.score.accuracy)} had been decided rightly.` : "";
    return `Learned ${learned} as ${named}.${corrected}${right}`;
  });
};
