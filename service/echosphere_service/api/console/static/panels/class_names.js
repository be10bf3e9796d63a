// The known classes, as suggestions and checks for each field that takes a class.

import { find, make } from "../dom.js";

let classes = new Set();

export function knowClasses(labels) {
  classes = new Set(labels);
  find("#class-names").replaceChildren(...labels.map((value) => make("option", { value })));
  for (const form of document.querySelectorAll(".teaching form")) markNewClass(form);
}

export function markNewClass(form) {
  const label = form.elements.label.value.trim();
  find(".new-class", form).hidden = !label || classes.has(label);
}

find(".teaching").oninput = ({ target }) => markNewClass(target.form);
