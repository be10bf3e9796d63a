// The tables of tracks and decisions, and the classes' aspect coverage.

import { fill, find, make, write } from "./dom.js";
import { polar } from "./plots.js";
import { NONE, age, counted, ending, fixed, percent } from "./words.js";

const MOST_CLASSES = 200;

/** `cellsOf` gives each cell's text, class and tooltip. The first cell is a button, for the keyboard. */
function showTable(table, items, cellsOf, pick, isFollowed = () => false) {
  const headings = [...table.tHead.rows[0].cells];
  const create = () => {
    const cells = headings.map(({ className }) => make("td", { className }));
    cells[0].append(make("button", { type: "button" }));
    return make("tr", {}, ...cells);
  };
  fill(table.tBodies[0], items, create, (row, item) => {
    row.onclick = () => pick(item);
    row.classList.toggle("followed", isFollowed(item));
    cellsOf(item).forEach(([text, className, title = text], at) => {
      write(at ? row.cells[at] : row.cells[0].firstChild, text, className);
      row.cells[at].title = title;
    });
  });
}

export function showTracks(tracks, now, followed, pick) {
  const verdict = ({ state, nearest }) =>
    state === "recognized" ? [nearest, "good"] : [state, state === "unknown" ? "warn" : "quiet"];
  const cellsOf = (track) => [
    [track.track],
    verdict(track),
    [percent(track.rejected_share)],
    [age(now - track.time)],
  ];
  showTable(find("#tracks"), tracks, cellsOf, pick, ({ track }) => track === followed);
}

export function showDecisions(decisions, pick) {
  const cellsOf = (decision) => [
    [ending(decision.id ?? NONE), "", decision.id ?? ""],
    decision.label === null ? ["rejected", "warn"] : [decision.label, "good"],
    [fixed(decision.p_value, 3)],
    [fixed(decision.aspect, 0, "°")],
    [fixed(decision.snr_db, 0, " dB")],
  ];
  showTable(find("#decisions"), decisions, cellsOf, pick);
}

export function showClasses(classes) {
  const names = classes.map(({ label }) => make("option", { value: label }));
  find("#class-names").replaceChildren(...names);
  const create = () => {
    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    return make("li", {}, svg, make("span"), make("small"));
  };
  // With very many classes, those that most need more echoes are shown.
  const shown = new Set(classes.toSorted((a, b) => a.samples - b.samples).slice(0, MOST_CLASSES));
  fill(find("#coverage"), classes.filter((entry) => shown.has(entry)), create, (item, entry) => {
    const sectors = entry.aspect_coverage;
    const share = sectors.filter(Boolean).length / sectors.length;
    const covered = share ? `${percent(share)} covered` : "no aspects";
    polar(find("svg", item), sectors);
    write(find("span", item), (item.title = String(entry.label)));
    write(find("small", item), `${counted(entry.samples, "sample")}\n${covered}`);
  });
}
