// The tables of tracks and decisions, and the tracks' counts and filter.

import { secondsSince } from "../clock.js";
import { find, make, write } from "../dom.js";
import { briefReason } from "../reasons.js";
import { SteadyList } from "../steady.js";
import { NONE, age, counted, degrees, fixed, likelihood, percent, whole } from "../words.js";

const TRACKS_IN_VIEW = 12;
const ALL = { state: null, label: null };

const search = find("#track-search");
let handlers, verdictWanted, followed, explained;

const verdictOf = ({ state, label }) =>
  state === "recognized" ? [label, "good"] : [state, state === "unknown" ? "warn" : "quiet"];
const verdictKey = ({ state, label }) => JSON.stringify([state, label]);

/** A track that has been taught says so, and as what if the model takes it for another class. */
function verdictOfTrack({ state, nearest, taught }) {
  const [text, tone] = verdictOf({ state, label: nearest });
  if (taught === null) return [text, tone];
  const mistaken = state === "recognized" && String(nearest) !== taught;
  return mistaken ? [`${text} (taught ${taught})`, "warn"] : [`${text} (taught)`, tone];
}

/** `cellsOf` gives each cell's text and class. The first cell is a button, for the keyboard. */
function table(id, { cellsOf, pick, isChosen, ...options }) {
  const { tHead, tBodies } = find(id);
  const create = () => {
    const cells = [...tHead.rows[0].cells].map(({ className }) => make("td", { className }));
    cells[0].append(make("button", { type: "button" }, make("bdi")));
    const row = make("tr", { onclick: () => pick(row.item) }, ...cells);
    return row;
  };
  const update = (row, item) => {
    row.classList.toggle("chosen", isChosen(item));
    cellsOf(item).forEach(([text, className], at) => {
      write(at ? row.cells[at] : find("bdi", row), text, className);
      if (at < 2 && row.cells[at].title !== String(text)) row.cells[at].title = text;
    });
  };
  return new SteadyList(tBodies[0], { create, update, ...options });
}

const tracks = table("#tracks", {
  key: ({ track }) => track,
  cellsOf: (track) => [
    [track.track],
    verdictOfTrack(track),
    [likelihood(track.state === "unknown" ? null : track.probability)],
    [percent(track.rejected_share)],
    [age(secondsSince(track.time))],
  ],
  pick(track) {
    followed = track.track;
    redraw(tracks);
    handlers.pickTrack(track);
  },
  isChosen: ({ track }) => track === followed,
  room: TRACKS_IN_VIEW,
});

const decisions = table("#decisions", {
  key: ({ serial }) => serial,
  cellsOf: (decision) => [
    [decision.id ?? NONE],
    decision.label === null ? [briefReason(decision.reason), "warn"] : [decision.label, "good"],
    [likelihood(decision.label === null ? null : decision.probability)],
    [degrees(decision.sent_aspect)],
    [degrees(decision.aspect)],
    [fixed(decision.snr_db, 0, " dB")],
  ],
  pick(decision) {
    explained = decision.serial;
    redraw(decisions);
    handlers.pickEcho(decision);
  },
  isChosen: ({ serial }) => serial === explained,
});

const verdicts = new SteadyList(find("#verdicts"), {
  key: verdictKey,
  create: () => make("button", { type: "button" }, make("span"), " ", make("b")),
  update(button, verdict) {
    const chosen = verdictKey(verdict) === verdictKey(verdictWanted);
    write(button.firstChild, ...(verdict.state === null ? ["All"] : verdictOf(verdict)));
    write(button.lastChild, whole(verdict.tracks));
    button.title = button.firstChild.textContent;
    button.ariaPressed = chosen;
    button.onclick = () => {
      verdictWanted = chosen ? ALL : verdict;
      redraw(verdicts);
      refilter();
    };
  },
  room: Infinity,
});

const redraw = (list) => list.show(list.items);

function refilter() {
  tracks.clear();
  handlers.refilter();
}

/** `pickTrack(track)` and `pickEcho(decision)` answer clicks, and `refilter()` asks for tracks. */
export function startTables(page) {
  handlers = page;
  search.oninput = refilter;
  setInterval(() => redraw(tracks), 1000);
}

export const tracksHeld = () => tracks.held;

export function resetTables() {
  [verdictWanted, followed, explained, search.value] = [ALL, null, null, ""];
  for (const list of [tracks, decisions, verdicts]) list.clear();
  write(find("#tracks-note"), "");
}

/** The query that asks for the tracks wanted. */
export function trackFilter() {
  const filter = { state: verdictWanted.state, label: verdictWanted.label, search: search.value.trim() };
  return Object.fromEntries(Object.entries(filter).filter(([, value]) => value !== null && value !== ""));
}

export function showTables(answer, track) {
  followed = track;
  const total = showVerdicts(answer.verdicts);
  showTracks(answer.tracks);
  const { matching_tracks: matching } = answer;
  const cut = matching > answer.tracks.length;
  write(find("#tracks-note"), cut ? `${whole(answer.tracks.length)} of ${whole(matching)} listed` : "");
  const none = total ? `None of ${counted(total, "track")} matches.` : "Echoes with a track id appear here.";
  write(find("#tracks + .empty"), none);
  decisions.show(answer.decisions);
}

function showVerdicts(counts) {
  const total = counts.reduce((sum, { tracks }) => sum + tracks, 0);
  verdicts.show([{ ...ALL, tracks: total }, ...counts]);
  return total;
}

/** New tracks come in at the top, and the others keep their order. */
function showTracks(latest) {
  const fresh = new Map(latest.map((track) => [track.track, track]));
  const staying = tracks.items.flatMap((old) => {
    const now = fresh.get(old.track) ?? (old.track === followed ? old : []);
    fresh.delete(old.track);
    return now;
  });
  tracks.show([...fresh.values(), ...staying]);
}
