// What the page asks of the service, and when. It never has two calls of one kind under way.

import { call, hasKey, modelPath, useKey } from "./api.js";
import { fill, find, make, write } from "./dom.js";
import { resetHealth, showHealth } from "./health.js";
import { showClasses, showDecisions, showTracks } from "./lists.js";
import { showOverlay, showWaterfall } from "./scope.js";
import * as teaching from "./teaching.js";
import { counted } from "./words.js";

const LEAST_LOOKS_FOLLOWED = 20;
const ENDED_SECONDS = 1.5;
const CROWDED_BELOW_SHARE = 0.5;

const page = {
  model: null,
  paused: false,
  crowded: false, // the stream is fast enough to need the processor more than the page does
  following: "auto", // or "all", or "chosen"
  track: null,
  version: null,
  described: null,
};

/** Runs `load` now and then. `load` returns how to show its answer, which may be stale by then. */
class Poll {
  constructor(milliseconds, load) {
    Object.assign(this, { milliseconds, load, running: false, wanted: false, error: null });
  }

  /** A turn that the user `asked` for runs even on a paused page. */
  async run(asked = false) {
    this.wanted ||= asked;
    if (this.running) return;
    clearTimeout(this.timer);
    [this.running, asked, this.wanted] = [true, this.wanted, false];
    const { model } = page;
    if (asked || !(page.paused || document.hidden)) {
      try {
        const show = await this.load(model, asked);
        if (model === page.model && !this.wanted && (asked || !page.paused)) show?.();
        this.error = null;
      } catch (error) {
        this.error = error;
      }
      showLink();
    }
    this.running = false;
    const rest = page.crowded && this !== status ? 2 * this.milliseconds : this.milliseconds;
    this.timer = setTimeout(() => this.run(), this.wanted ? 0 : rest);
  }
}

const models = new Poll(3000, async () => {
  const names = (await call("v1/models")).models.map(({ name }) => name);
  return () => {
    fill(find("#model"), names, () => make("option"), write);
    const wanted = new URLSearchParams(location.search).get("model");
    choose([wanted, page.model, names[0]].find((name) => names.includes(name)) ?? null);
    find("#no-models").hidden = names.length > 0;
  };
});

const ofModel = (milliseconds, load) => new Poll(milliseconds, (model, asked) => model && load(model, asked));

const status = ofModel(1000, async (model) => {
  const answer = await call(modelPath(model, "/status"));
  return () => {
    page.version = answer.version;
    page.crowded = (answer.kept_share ?? 1) < CROWDED_BELOW_SHARE;
    showHealth(answer);
    teaching.showLessons(answer.lessons);
  };
});

const description = ofModel(3000, async (model, asked) => {
  if (!asked && page.version === page.described) return null;
  const { version, calibration, classes } = await call(modelPath(model));
  return () => {
    page.described = version;
    const calibrated = calibration === "none" ? "not calibrated" : `calibration ${calibration}`;
    const size = counted(classes.length, "class", "classes");
    write(find("#about"), `version ${version} · ${size} · ${calibrated}`);
    showClasses(classes);
  };
});

const live = ofModel(500, async (model) => {
  const { track } = page;
  const answer = await call(modelPath(model, `/live?${new URLSearchParams({ track: track ?? "" })}`));
  return () => {
    if (page.following === "auto") page.track = worthFollowing(answer.tracks);
    write(find("#following"), track ?? "all echoes");
    showWaterfall(answer.waterfall, answer.time);
    showOverlay(answer.echo);
    showTracks(answer.tracks, answer.time, track, (picked) => {
      teaching.proposeLabel("tracks", picked.track);
      follow("chosen", picked.track);
    });
    showDecisions(answer.decisions, ({ id }) => id !== null && teaching.proposeLabel("ids", id));
  };
});

const unknowns = ofModel(2000, async (model, asked) => {
  if (teaching.groupsHeld()) return null;
  const offer = await call(modelPath(model, `/unknowns?paced=${!asked}`));
  return () => teaching.groupsHeld() || teaching.showGroups(offer);
});

const modelPolls = [status, description, live, unknowns];
const refresh = (polls = modelPolls) => polls.forEach((poll) => poll.run(true));

/** The track on show while it lasts, unless it is a known one and an unknown one has come. */
function worthFollowing(tracks) {
  const latest = Math.max(...tracks.map(({ time }) => time));
  const alive = tracks.filter(({ time }) => latest - time < ENDED_SECONDS);
  const long = alive.filter(({ looks }) => looks >= LEAST_LOOKS_FOLLOWED);
  const unknown = long.filter(({ rejected_share: share }) => share > 0.5);
  const names = (unknown.length ? unknown : long).map(({ track }) => track);
  return names.includes(page.track) ? page.track : (names[0] ?? null);
}

function follow(following, track = null) {
  Object.assign(page, { following, track });
  find("#follow-auto").ariaPressed = following === "auto";
  find("#follow-all").ariaPressed = following === "all";
  live.run(true);
}

function choose(model) {
  find("#model").value = model;
  find("#model").hidden = model === null;
  if (model === page.model) return;
  page.model = model;
  document.title = model === null ? "echosphere" : `${model} · echosphere`;
  write(find("#about"), "");
  resetHealth();
  teaching.releaseGroups();
  teaching.showGroups(null);
  teaching.showLessons([]);
  follow("auto");
  refresh([status, description]);
  unknowns.run();
}

function showLink() {
  // A model that has been deleted drops out of the list by itself.
  const error = [models, ...modelPolls].find((poll) => poll.error && poll.error.status !== 404)?.error;
  const locked = error?.status === 401;
  find("#sign-in").hidden = !locked;
  find("main").hidden = find("#pause").hidden = locked || page.model === null;
  find("#trouble").hidden = !error || (locked && !hasKey());
  const outage = `Not up to date: ${error?.message}. Trying again.`;
  write(find("#trouble"), locked ? "That key was not accepted." : outage);
  const [, state, tone] = [
    [locked, "Locked", "warn"],
    [error, "Offline", "bad"],
    [page.paused, "Paused", "warn"],
    [true, "Live", "good"],
  ].find(([holds]) => holds);
  write(find("#link"), state, `pill ${tone}`);
}

teaching.startTeaching({ post: (tail, body) => call(modelPath(page.model, tail), body), refresh });

find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  useKey(event.target.elements.key.value.trim());
  event.target.reset();
  refresh([models, ...modelPolls]);
};
find("#model").onchange = ({ target }) => {
  history.replaceState(null, "", `?${new URLSearchParams({ model: target.value })}`);
  choose(target.value);
};
find("#pause").onclick = ({ target }) => {
  target.ariaPressed = page.paused = !page.paused;
  write(target, page.paused ? "Resume" : "Pause");
  showLink();
};
find("#regroup").onclick = () => {
  teaching.releaseGroups();
  unknowns.run(true);
};
find("#follow-auto").onclick = () => follow("auto");
find("#follow-all").onclick = () => follow("all");

models.run(true);
