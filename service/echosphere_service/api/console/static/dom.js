// Labels and ids are users' text. They reach the page only as text nodes and attribute values.

export const find = (selector, within = document) => within.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Writes only what has changed, so that a selection survives and nothing is laid out again. */
export function write(node, text, className = node.className) {
  if (node.textContent !== String(text)) node.textContent = text;
  if (node.className !== className) node.className = className;
}

/** Gives `parent` one child per item, by place. What can be clicked needs a `SteadyList`. */
export function fill(parent, items, create, update) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, at) => update(parent.children[at] ?? parent.appendChild(create()), item));
}

/** A notice, which is hidden while it has no text. */
export function tell(node, text) {
  write(node, text ?? "");
  node.hidden = !text;
}

/** Resolves to the value of the button that closes a dialog, which is empty if the user backs out. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

let toastTimer;

export function toast(text, className = "good") {
  const node = find("#toast");
  write(node, text, className);
  node.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (node.hidden = true), className === "good" ? 7000 : 20_000);
}
