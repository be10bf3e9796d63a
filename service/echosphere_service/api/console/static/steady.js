// Lists that follow a live stream and can still be clicked.

// A finger cannot hover, so a touch holds the list for long enough to aim the next one.
const TOUCH_HOLD_MS = 5000;

/**
 * One row per item, which stays that item's for life. While the list is under the pointer or has
 * the keyboard's focus it is held: no row moves or goes, and its panel has the class `held`.
 *
 * `key(item)` names an item, `create()` makes an empty row, and `update(row, item)` fills it.
 * A held list takes new items at its end while it has fewer than `room` rows.
 * `busy()` is any further reason to hold it.
 */
export class SteadyList {
  #rows = new Map();
  #pointed = false;
  #touchedUntil = 0;

  constructor(parent, { key, create, update, room = 0, busy = () => false }) {
    Object.assign(this, { parent, key, create, update, room, busy });
    const area = parent.closest(".steady");
    area.onpointerenter = area.onpointermove = () => (this.#pointed = true);
    area.onpointerleave = ({ pointerType }) => {
      this.#pointed = false;
      if (pointerType === "touch") this.#touchedUntil = performance.now() + TOUCH_HOLD_MS;
    };
  }

  get held() {
    // A click leaves focus behind too, and that must not hold the list for good.
    const focused = this.parent.querySelector(":focus-visible") !== null;
    const pointed = this.#pointed || performance.now() < this.#touchedUntil;
    return this.#rows.size > 0 && (pointed || focused || this.busy());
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
      const inPlace = this.parent.children[at++];
      if (!held && inPlace !== row) this.parent.insertBefore(row, inPlace);
    }
    this.parent.closest(".steady").classList.toggle("held", held);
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
