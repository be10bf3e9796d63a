// Which model and which track are on show, and what the page asks about them.

import { forgetActions, startActions } from "./actions.js";
import { call, forgetKey, hasKey, modelPath, useKey } from "./api.js";
import { setClock } from "./clock.js";
import { fill, find, make, toast, write } from "./dom.js";
import { Poll, link, showLink } from "./link.js";
import * as changes from "./panels/changes.js";
import { knowClasses } from "./panels/class_names.js";
import { showCoverage } from "./panels/coverage.js";
import { closeExplanation, explain } from "./panels/explanation.js";
import { dropGroups, groupsHeld, showGroups } from "./panels/groups.js";
import { resetHealth, showHealth } from "./panels/health.js";
import { resetHistory, showHistory, startHistory, updatesWanted } from "./panels/history.js";
import { proposeEcho, proposeTrack, resetLateLabel } from "./panels/late_label.js";
import { resetLessons, showLessons } from "./panels/lessons.js";
import { resetRate, showRate, showTrade } from "./panels/rate.js";
import { showOverlay, showWaterfall } from "./panels/scope.js";
import { resetSettings, showSettings } from "./panels/settings.js";
import * as tables from "./panels/tables.js";
import { useSignedScale } from "./plots.js";
import { counted } from "./words.js";

const LEAST_LOOKS_FOLLOWED = 20;
const LEAST_MS_FOLLOWED = 4000;
const ENDED_SECONDS = 1.5;
const CROWDED_BELOW_SHARE = 0.5;
const MOST_UPDATES_CHECKED = 2000;

const page = {
  wanted: new URLSearchParams(location.search).get("model"),
  model: null, // the wanted one, while the service has it
  following: "auto", // or "all", or "chosen"
  track: null,
  followedSince: 0,
  latest: null, // the newest decision on show
  incarnation: null,
  version: null,
  described: null, // the versions that the description and the trade on show are of
  traded: null,
  classes: [],
};

let modelNames = [];
let settingsSchema = null;

const models = new Poll(
  3000,
  async () => {
    const [listing, { access }] = await Promise.all([call("v1/models"), call("v1/access")]);
    return () => {
      modelNames = listing.models.map(({ name }) => name);
      showAccess(access);
      choose(page.wanted ?? modelNames[0] ?? null);
    };
  },
  { pulse: true },
);

function ofModel(milliseconds, load, options) {
  const loadShown = async (asked) => {
    const { model } = page;
    if (model === null) return null;
    const show = await load((tail) => call(modelPath(model, tail)), asked);
    return () => model === page.model && show?.();
  };
  return new Poll(milliseconds, loadShown, options);
}

const status = ofModel(
  1000,
  async (get) => {
    const answer = await get("/status");
    return () => {
      page.version = answer.version;
      setClock(answer.time);
      link.heard = Date.now() / 1000;
      link.crowded = (answer.kept_share ?? 1) < CROWDED_BELOW_SHARE;
      showHealth(answer);
      showLessons(answer.lessons);
    };
  },
  { pulse: true },
);

const description = ofModel(3000, async (get, asked) => {
  if (!asked && page.described !== null && page.version === page.described) return null;
  settingsSchema ??= await call("v1/settings");
  const described = await get();
  const { version, calibration, classes, settings } = described;
  const limit = updatesWanted() + Math.min(Math.max(changes.unseenUpdates(version), 0), MOST_UPDATES_CHECKED);
  const history = await get(`/history?limit=${limit}`);
  return () => {
    page.described = version;
    const calibrated = calibration === "none" ? "not calibrated" : `calibration ${calibration}`;
    const size = counted(classes.length, "class", "classes");
    write(find("#about"), `version ${version} · ${size} · ${calibrated}`);
    useSignedScale(settings.features === "vector");
    showClasses(classes);
    showRate(described);
    showSettings(settingsSchema, described);
    showHistory(history);
    changes.noteChanges(history);
  };
});

const trade = ofModel(3000, async (get, asked) => {
  if (find("#tuning").hidden || (!asked && page.version === page.traded)) return null;
  const answer = await get("/trade");
  return () => {
    page.traded = answer.version;
    showTrade(answer);
  };
});

const live = ofModel(500, async (get) => {
  const { track } = page;
  const answer = await get(`/live?${new URLSearchParams({ track: track ?? "", ...tables.trackFilter() })}`);
  return () => {
    if (answer.incarnation !== (page.incarnation ??= answer.incarnation)) {
      showAfresh(page.model);
      return changes.announce("The model was deleted and made again.");
    }
    setClock(answer.time);
    if (page.following === "auto" && !tables.tracksHeld()) followAutomatically(answer.tracks);
    showLive(answer, track);
  };
});

const unknowns = ofModel(2000, async (get, asked) => {
  if (groupsHeld()) return null;
  const offer = await get(`/unknowns?paced=${!asked}`);
  return () => showGroups(offer);
});

const modelPolls = [status, description, trade, live, unknowns];
const refresh = (polls = modelPolls) => polls.forEach((poll) => poll.run(true));

function showLive(answer, track) {
  page.latest = answer?.decisions[0] ?? null;
  write(find("#following"), track ?? "all echoes");
  find("#explain-latest").hidden = page.latest === null;
  showWaterfall(answer?.waterfall, answer?.time);
  showOverlay(answer?.echo, page.latest);
  if (answer) tables.showTables(answer, track);
}

function showClasses(classes) {
  page.classes = classes;
  showCoverage(classes);
  knowClasses(classes.map(({ label }) => String(label)));
}

function showAccess(access) {
  for (const note of document.querySelectorAll("#read-only, .needs-write")) note.hidden = access !== "read";
  find("#sign-out").hidden = !hasKey();
  for (const fields of document.querySelectorAll("fieldset.writes")) fields.disabled = access === "read";
}

/** Stays on a track while it lasts, unless it is a known one and an unknown one has come. */
function followAutomatically(tracks) {
  if (page.track !== null && performance.now() - page.followedSince < LEAST_MS_FOLLOWED) return;
  const latest = Math.max(...tracks.map(({ time }) => time));
  const alive = tracks.filter(({ time }) => latest - time < ENDED_SECONDS);
  const long = alive.filter(({ looks }) => looks >= LEAST_LOOKS_FOLLOWED);
  const unknown = long.filter(({ rejected_share: share }) => share > 0.5);
  const names = (unknown.length ? unknown : long).map(({ track }) => track);
  if (names.includes(page.track)) return;
  Object.assign(page, { track: names[0] ?? null, followedSince: performance.now() });
}

function follow(following, track = null) {
  Object.assign(page, { following, track });
  find("#follow-auto").ariaPressed = following === "auto";
  find("#follow-all").ariaPressed = following === "all";
  live.run(true);
}

/** A model that the service lacks stays chosen, so that no other is ever taken for it. */
function choose(name) {
  const missing = name !== null && !modelNames.includes(name);
  if (name !== page.wanted) history.replaceState(null, "", `?${new URLSearchParams({ model: name })}`);
  page.wanted = name;
  fill(find("#model"), missing ? [name, ...modelNames] : modelNames, () => make("option"), (option, each) => {
    option.value = each;
    write(option, missing && each === name ? `${each} (not found)` : each);
  });
  Object.assign(find("#model"), { value: name, title: name, hidden: name === null });
  document.title = name === null ? "echosphere" : `${name} · echosphere`;
  write(find("#missing b"), name ?? "");
  find("#missing").hidden = !missing;
  find("#no-models").hidden = modelNames.length > 0;
  const model = missing ? null : name;
  find("main").hidden = find("#pause").hidden = find("#tune").hidden = model === null;
  if (model !== page.model) showAfresh(model);
}

/** Nothing of the last model may stay on show, even if the next one never answers. */
function showAfresh(model) {
  Object.assign(page, { model, incarnation: null, version: null, described: null, traded: null });
  link.heard = null;
  write(find("#about"), "");
  write(find("#replay"), `echosphere replay FILE --model ${model} --url ${serviceUrl}`);
  resetHealth();
  resetLessons();
  closeExplanation();
  tables.resetTables();
  resetLateLabel();
  dropGroups();
  resetRate();
  resetSettings();
  resetHistory();
  changes.resetChanges();
  forgetActions();
  showClasses([]);
  showLive(null, null);
  follow("auto");
  refresh([status, description, trade]);
  unknowns.run();
}

function askWhy(decision) {
  const asked = call(modelPath(page.model, "/explain"), { serial: decision.serial });
  explain(decision, asked, page.classes).catch((error) => toast(`No explanation: ${error.message}.`, "bad"));
}

/** Opens the model panel at one of its parts, or with none closes it. */
function showTuning(part) {
  find("#tuning").hidden = part === null;
  find("#tune").ariaExpanded = part !== null;
  if (part === null) return;
  refresh([description, trade]);
  find(part).focus({ preventScroll: true });
  find(part).scrollIntoView({ block: "nearest" });
}

const serviceUrl = new URL(".", location).href.slice(0, -1);
for (const place of document.querySelectorAll(".service-url")) write(place, serviceUrl);

startActions({ path: (tail) => modelPath(page.model, tail), refresh });
startHistory(() => description.run(true));
tables.startTables({
  pickTrack({ track }) {
    proposeTrack(track);
    follow("chosen", track);
  },
  pickEcho(decision) {
    proposeEcho(decision);
    askWhy(decision);
  },
  refilter: () => live.run(true),
});

find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  useKey(event.target.elements.key.value.trim());
  event.target.reset();
  refresh([models, ...modelPolls]);
};
find("#sign-out").onclick = () => {
  forgetKey();
  location.reload();
};
find("#model").onchange = ({ target }) => choose(target.value);
find("#pause").onclick = ({ target }) => {
  target.ariaPressed = link.paused = !link.paused;
  write(target, link.paused ? "Resume" : "Pause");
  showLink();
};
find("#regroup").onclick = () => {
  dropGroups();
  unknowns.run(true);
};
find("#tune").onclick = () => showTuning(find("#tuning").hidden ? "#rate-form" : null);
for (const lead of document.querySelectorAll("[data-tuning]")) lead.onclick = () => showTuning(lead.dataset.tuning);
find("#follow-auto").onclick = () => follow("auto");
find("#follow-all").onclick = () => follow("all");
find("#explain-latest").onclick = () => askWhy(page.latest);

models.run(true);
