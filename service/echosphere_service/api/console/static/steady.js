// Lists that follow a live stream and can still be clicked.

// A finger cannot hover, so a touch holds the list for long enough to aim the next one.
const TOUCH_HOLD_MS = 5000;
// The cursor is often left in a field, and that must not hold the list for good.
const TYPING_HOLD_MS = 10_000;
const STEPS = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1, Home: -Infinity, End: Infinity };

/**
 * One row per item, which stays that item's for life. While the list is under the pointer or has
 * the keyboard's focus it is held: no row moves or goes, and its panel has the class `held`.
 *
 * `key(item)` names an item, `create()` makes an empty row, and `update(row, item)` fills it.
 * A held list takes new items at its end while it has fewer than `room` rows.
 *
 * Arrow keys move between the rows' buttons, and Tab stops at only one row.
 */
export class SteadyList {
  #rows = new Map();
  #pointed = false;
  #touchedUntil = 0;
  #typingUntil = 0;
  #tabStop = null;

  constructor(parent, { key, create, update, room = 0 }) {
    Object.assign(this, { parent, key, create, update, room });
    const area = parent.closest(".steady");
    area.onpointerenter = area.onpointermove = () => (this.#pointed = true);
    area.onpointerleave = ({ pointerType }) => {
      this.#pointed = false;
      if (pointerType === "touch") this.#touchedUntil = performance.now() + TOUCH_HOLD_MS;
    };
    for (const type of ["focusin", "input"]) {
      parent.addEventListener(type, ({ target }) => {
        this.#typingUntil = performance.now() + TYPING_HOLD_MS;
        this.#stopAt([...parent.children].find((row) => row.contains(target)));
      });
    }
    parent.addEventListener("keydown", (event) => this.#step(event));
  }

  get held() {
    // A click leaves focus behind too, but not the visible kind.
    const [focus, now] = [this.parent.querySelector(":focus-visible"), performance.now()];
    const focused = focus !== null && (!focus.matches("input") || now < this.#typingUntil);
    return this.#rows.size > 0 && (this.#pointed || now < this.#touchedUntil || focused);
  }

  #step(event) {
    const step = STEPS[event.key];
    if (!step || event.altKey || !event.target.matches("button")) return;
    event.preventDefault();
    const buttons = [...this.parent.querySelectorAll("button:not([hidden])")];
    buttons[Math.min(Math.max(buttons.indexOf(event.target) + step, 0), buttons.length - 1)].focus();
  }

  #stopAt(row) {
    const controls = [...this.parent.querySelectorAll(":is(button, input):not([hidden])")];
    this.#tabStop = row;
    if (!controls.some((control) => row?.contains(control))) {
      row = [...this.parent.children].find((each) => each.contains(controls[0] ?? null));
    }
    for (const control of controls) {
      const index = row.contains(control) ? 0 : -1;
      if (control.tabIndex !== index) control.tabIndex = index;
    }
  }

  /** The items on show, from the top. */
  get items() {
    return [...this.parent.children].map((row) => row.item);
  }

  show(items, held = this.held) {
    const fresh = new Map(items.map((item) => [this.key(item), item]));
    if (!held) for (const key of this.#rows.keys()) if (!fresh.has(key)) this.remove(key);
    let at = 0;
    for (const [key, item] of fresh) {
      if (!this.#rows.has(key)) {
        if (held && this.#rows.size >= this.room) continue;
        this.#rows.set(key, this.parent.appendChild(this.create()));
      }
      const row = this.#rows.get(key);
      this.update(row, (row.item = item));
      if (!held) this.#place(row, at++);
    }
    this.#stopAt(this.#tabStop);
    this.parent.closest(".steady").classList.toggle("held", held);
  }

  /** A row that is moved loses the focus, so the others move around that one. */
  #place(row, at) {
    const { children } = this.parent;
    while (children[at] !== row) {
      if (row.contains(document.activeElement)) row.after(children[at]);
      else children[at].before(row);
    }
  }

  remove(key) {
    const row = this.#rows.get(key);
    if (row?.contains(document.activeElement)) row.closest(".panel").focus({ preventScroll: true });
    row?.remove();
    this.#rows.delete(key);
  }

  clear() {
    this.show([], false);
  }
}
