// Naming unknown targets, and late labels.

import { NothingDone, act, teach } from "../actions.js";
import { find, make, write } from "../dom.js";
import { FLOOR_DB, draw, trace } from "../plots.js";
import { SteadyList } from "../steady.js";
import { counted, echoes, percent } from "../words.js";

const LISTED_MEMBERS = 20;

const lateLabel = find("#late-label");
const groups = new SteadyList(find("#groups"), {
  // A group's token changes as it grows, and its first member does not.
  key: ({ tracks, ids, group }) => JSON.stringify([tracks[0], ids[0] ?? group]),
  create: () => find("#group").content.firstElementChild.cloneNode(true),
  update: showGroup,
  busy: () => [...find("#groups").querySelectorAll("input")].some(({ value }) => value),
});

let classes = new Set();

export function knowClasses(labels) {
  classes = new Set(labels);
  find("#class-names").replaceChildren(...labels.map((value) => make("option", { value })));
  for (const form of document.querySelectorAll(".teaching form")) markNewClass(form);
}

function markNewClass(form) {
  const label = form.elements.label.value.trim();
  find(".new-class", form).hidden = !label || classes.has(label);
}

find(".teaching").oninput = ({ target }) => markNewClass(target.form);

export function resetTeaching() {
  lateLabel.reset();
  dropGroups();
}

export function dropGroups() {
  groups.clear();
  write(find("#groups + .empty"), "Grouping…");
  write(find("#groups-note"), "");
}

/** What is enrolled is what was on show, so a held group does not even grow. */
export function groupsHeld() {
  if (groups.held) groups.show([]);
  return groups.held;
}

export function showGroups({ groups: offered, smaller_groups: more }) {
  if (groupsHeld()) return;
  groups.show(offered);
  write(find("#groups + .empty"), "None among the recent echoes.");
  write(find("#groups-note"), more ? `And ${counted(more, "smaller group")}.` : "");
}

function showGroup(row, group) {
  const { tracks, ids, nearest } = group;
  const count = tracks.length;
  const members = (count ? tracks : ids).slice(0, LISTED_MEMBERS).join(", ");
  draw(find("svg", row), trace(group.profile, FLOOR_DB, 0));
  write(find("b", row), echoes(group.echoes) + (count ? `, ${counted(count, "track")}` : ""));
  write(find("small", row), `${members}\n${nearest === null ? "" : `nearest: ${nearest}`}`);
  find(".facts", row).title = members;
  const form = find("form", row);
  form.onsubmit = (event) => {
    event.preventDefault();
    act(find("button", form), async () => {
      const [{ learned }, named] = await teach({ groups: [group.group] }, form.elements.label.value.trim());
      groups.remove(groups.key(group));
      return `Enrolled ${echoes(learned)} as ${named}.`;
    });
  };
}

export function proposeLabel(kind, target) {
  lateLabel.elements.kind.value = kind;
  lateLabel.elements.target.value = target;
}

lateLabel.onsubmit = (event) => {
  event.preventDefault();
  const { kind, target, label } = Object.fromEntries(new FormData(lateLabel));
  act(find("button", lateLabel), async () => {
    const [answer, named] = await teach({ [kind]: [target] }, label.trim());
    if (answer.missing.length) throw new NothingDone(`${target} is not among the recent echoes`);
    if (!answer.learned) throw new NothingDone(`${target} has been labelled already`);
    lateLabel.elements.label.value = "";
    markNewClass(lateLabel);
    const learned = kind === "tracks" ? `${echoes(answer.learned)} of ${target}` : echoes(answer.learned);
    const corrected = answer.corrected ? ` This corrects ${counted(answer.corrected, "earlier label")}.` : "";
    const right = answer.score.echoes ? ` ${percent(answer.score.accuracy)} had been decided rightly.` : "";
    return `Learned ${learned} as ${named}.${corrected}${right}`;
  });
};
