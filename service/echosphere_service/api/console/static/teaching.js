// Naming unknown targets, late labels, and taking either back.

import { fill, find, make, toast, write } from "./dom.js";
import { draw, trace } from "./plots.js";
import { FLOOR_DB } from "./scope.js";
import { counted, percent } from "./words.js";

const LISTED_MEMBERS = 20;

const groups = find("#groups");
const lateLabel = find("#late-label");
const echoes = (count) => counted(count, "echo", "echoes");

let post, refresh;

/** `post(tail, body)` calls the model on show, and `refresh()` brings the page up to date. */
export function startTeaching(service) {
  ({ post, refresh } = service);
}

async function act(button, work) {
  button.disabled = true;
  try {
    toast(await work());
  } catch (error) {
    toast(`Not done: ${error.message}.`, "bad");
  } finally {
    button.disabled = false;
    refresh();
  }
}

/** A group must not change under the hand of someone who is naming it. */
export function groupsHeld() {
  const inUse = (input) => input.value || input === document.activeElement;
  return [...groups.querySelectorAll("input")].some(inUse);
}

export function showGroups(offer) {
  const create = () => find("#group").content.firstElementChild.cloneNode(true);
  fill(groups, offer?.groups ?? [], create, showGroup);
  const more = offer?.smaller_groups;
  write(find("#groups-note"), more ? `And ${counted(more, "smaller group")}.` : "");
}

export function releaseGroups() {
  for (const form of groups.querySelectorAll("form")) form.reset();
  if (groups.contains(document.activeElement)) document.activeElement.blur();
}

function showGroup(item, group) {
  const { tracks, ids, nearest } = group;
  const count = tracks.length;
  const members = (count ? tracks : ids).slice(0, LISTED_MEMBERS).join(", ");
  draw(find("svg", item), trace(group.profile, FLOOR_DB, 0));
  write(find("b", item), echoes(group.echoes) + (count ? `, ${counted(count, "track")}` : ""));
  write(find("small", item), `${members}\n${nearest === null ? "" : `nearest: ${nearest}`}`);
  find(".facts", item).title = members;
  const form = find("form", item);
  form.onsubmit = (event) => {
    event.preventDefault();
    const label = form.elements.label.value.trim();
    act(find("button", form), async () => {
      const { learned } = await post("/labels", { groups: [group.group], labels: [label] });
      item.remove();
      return `Enrolled ${echoes(learned)} as ${label}.`;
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
    const answer = await post("/labels", { [kind]: [target], labels: [label.trim()] });
    if (answer.missing.length) throw new Error(`${target} is not among the recent echoes`);
    if (!answer.learned) throw new Error(`${target} has been labelled already`);
    lateLabel.elements.label.value = "";
    const right = percent(answer.score.accuracy);
    return `Learned ${echoes(answer.learned)} as ${label}. ${right} had been decided rightly.`;
  });
};

export function showLessons(lessons) {
  const create = () =>
    make("li", {}, make("span"), make("small"), make("button", { type: "button" }, "Undo"));
  fill(find("#lessons"), lessons, create, (item, lesson) => {
    const [name, remark, button] = item.children;
    const labels = lesson.labels.join(", ");
    write(name, (name.title = labels));
    write(remark, `${echoes(lesson.echoes)} ${lesson.kind === "groups" ? "enrolled" : "labelled"}`);
    button.onclick = () =>
      act(button, async () => {
        const { removed } = await post("/labels/undo", { version: lesson.version });
        return `Undone: ${counted(removed, "sample")} of ${labels} removed.`;
      });
  });
}
