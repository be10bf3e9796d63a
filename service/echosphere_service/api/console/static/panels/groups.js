// Groups of unknown echoes, and naming them.

import { act, teach } from "../actions.js";
import { secondsSince } from "../clock.js";
import { find, tell, write } from "../dom.js";
import { draw, outline } from "../plots.js";
import { SteadyList } from "../steady.js";
import { ago, counted, echoes, listed } from "../words.js";
import { markNewClass } from "./class_names.js";

const LISTED_MEMBERS = 3;
const MEMBERS_IN_TOOLTIP = 50;

const groups = new SteadyList(find("#groups"), {
  key: ({ key }) => key,
  create: () => find("#group").content.firstElementChild.cloneNode(true),
  update: showGroup,
});

let keysGiven = 0;

setInterval(() => groups.show(groups.items), 1000);

export function dropGroups() {
  groups.clear();
  write(find("#groups + .empty"), "Grouping…");
  write(find("#groups-note"), "");
}

/** What is enrolled is what was on show, so a held group does not even grow. */
export const groupsHeld = () => groups.held;

export function showGroups({ groups: offered, smaller_groups: more }) {
  if (groups.held) return;
  groups.show(keyed(offered));
  write(find("#groups + .empty"), "None among the recent echoes.");
  write(find("#groups-note"), more ? `And ${counted(more, "smaller group")}.` : "");
}

const membersOf = ({ tracks, ids }) => (tracks.length ? tracks : ids);

/** A group's token changes as it grows. It keeps its row, and a name typed there, by its members. */
function keyed(offered) {
  const shown = new Set(groups.items);
  return offered.map((group) => {
    const members = new Set(membersOf(group));
    const same = [...shown].find((old) => old.group === group.group || members.has(membersOf(old)[0]));
    shown.delete(same);
    return { ...group, key: same?.key ?? keysGiven++ };
  });
}

function showGroup(row, group) {
  const { tracks, nearest } = group;
  const [form, taught] = [find("form", row), Object.entries(group.taught)];
  const { label } = form.elements;
  draw(find("svg", row), outline(group.profile));
  write(find("b", row), echoes(group.echoes) + (tracks.length ? `, ${counted(tracks.length, "track")}` : ""));
  write(find(".members", row), listed(membersOf(group), LISTED_MEMBERS));
  const likeness = nearest === null ? "" : `\nnearest: ${nearest}`;
  write(find(".seen", row), `last echo ${ago(secondsSince(group.last_seen))}${likeness}`);
  find(".facts", row).title = listed(membersOf(group), MEMBERS_IN_TOOLTIP);
  const earlier = taught.map(([name, named]) => `${listed(named, LISTED_MEMBERS)} as ${name}`).join("; ");
  tell(find(".taught", row), earlier && `Already taught: ${earlier}. These echoes are new to the model.`);
  // The default value shows only until the user types a name.
  label.defaultValue = taught.length === 1 ? taught[0][0] : "";
  markNewClass(form);
  write(find("button", form), taught.length ? "Teach more" : "Enrol");
  form.onsubmit = (event) => {
    event.preventDefault();
    act(find("button", form), async () => {
      const [{ learned }, named] = await teach({ groups: [group.group] }, label.value.trim());
      groups.remove(group.key);
      return `Enrolled ${echoes(learned)} as ${named}.`;
    });
  };
}
