// Asking the service at intervals, and saying whether the page can be trusted.

import { hasKey } from "./api.js";
import { find, tell, write } from "./dom.js";
import { timeOfDay } from "./words.js";

// A frozen service refuses nothing, so only its silence shows it.
const SILENT_MS = 3000;

export const link = {
  paused: false,
  crowded: false, // the stream is fast enough to need the processor more than the page does
  heard: null, // when the figures on show were last fresh, in Unix seconds
};

const polls = [];

/**
 * Runs `load` now and then, and never twice at once. `load` returns how to show its answer.
 * A `pulse` poll is quick to answer. It keeps its pace, and its silence means an outage.
 */
export class Poll {
  running = false;
  wanted = false;
  silent = false;
  error = null;

  constructor(milliseconds, load, { pulse = false } = {}) {
    Object.assign(this, { milliseconds, load, pulse });
    polls.push(this);
  }

  /** A turn that the user `asked` for runs even on a paused page, and voids the one under way. */
  async run(asked = false) {
    this.wanted ||= asked;
    if (this.running) return;
    clearTimeout(this.timer);
    [this.running, asked, this.wanted] = [true, this.wanted, false];
    if (asked || !(link.paused || document.hidden)) await this.#turn(asked);
    this.running = false;
    const rest = link.crowded && !this.pulse ? 2 * this.milliseconds : this.milliseconds;
    this.timer = setTimeout(() => this.run(), this.wanted ? 0 : rest);
  }

  async #turn(asked) {
    const watchdog = setTimeout(() => {
      this.silent = this.pulse;
      showLink();
    }, SILENT_MS);
    try {
      const show = await this.load(asked);
      if (!this.wanted && (asked || !link.paused)) show?.();
      this.error = null;
    } catch (error) {
      this.error = error;
    }
    clearTimeout(watchdog);
    this.silent = false;
    showLink();
  }
}

export function showLink() {
  // A model that has been deleted has a notice of its own.
  const errors = polls.map(({ error }) => error).filter((e) => e && e.answer?.error !== "model_not_found");
  const locked = errors.some(({ status }) => status === 401);
  const cause = errors[0]?.message ?? (polls.some(({ silent }) => silent) && "the service does not answer");
  const since = link.heard === null ? "" : ` since ${timeOfDay(link.heard)}`;
  const refusal = hasKey() && "That key was not accepted.";
  tell(find("#trouble"), locked ? refusal : cause && `Not up to date${since}: ${cause}. Trying again.`);
  const [, state, tone] = [
    [locked, "Locked", "warn"],
    [cause, "Offline", "bad"],
    [link.paused, "Paused", "warn"],
    [true, "Live", "good"],
  ].find(([holds]) => holds);
  write(find("#link"), state, `pill ${tone}`);
  document.body.dataset.link = state.toLowerCase();
}
