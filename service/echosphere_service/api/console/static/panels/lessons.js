// The latest labels and enrolments, each with Undo or Redo.

import { act, post } from "../actions.js";
import { find, make, write } from "../dom.js";
import { SteadyList } from "../steady.js";
import { counted, echoes, listed, timeOfDay } from "../words.js";

const lessons = new SteadyList(find("#lessons"), {
  key: ({ version }) => version,
  create: () => make("li", {}, make("span"), make("small"), make("button", { type: "button" })),
  update: showLesson,
  room: Infinity,
});

export const resetLessons = () => lessons.clear();

export const showLessons = (latest) => lessons.show(latest);

function showLesson(row, lesson) {
  const [name, remark, button] = row.children;
  const { version, undone, kind } = lesson;
  const labels = lesson.labels.join(", ");
  const targets = listed(kind === "ids" ? lesson.ids : lesson.tracks, Infinity, lesson.named);
  const subject = targets ? `${targets} as ${labels}` : labels;
  const done = undone ? "undone" : kind === "groups" ? "enrolled" : "labelled";
  const created = lesson.created.length ? ", new class" : "";
  row.classList.toggle("undone", undone);
  write(name, labels);
  write(remark, `${targets && `${targets} · `}${echoes(lesson.echoes)} ${done}${created}`);
  write(button, undone ? "Redo" : "Undo");
  row.title = `${timeOfDay(lesson.time)}: ${subject}`;
  button.ariaLabel = `${button.textContent} ${subject}`;
  button.onclick = ({ detail: clicks }) => {
    if (clicks > 1) return;
    act(button, async () => {
      const answer = await post(undone ? "/labels/redo" : "/labels/undo", { version });
      showLesson(row, { ...lesson, undone: !undone });
      const removed = answer.removed ? ` ${counted(answer.removed, "sample")} removed.` : "";
      return `${undone ? "Redone" : "Undone"}: ${subject}.${removed}`;
    });
  };
}
