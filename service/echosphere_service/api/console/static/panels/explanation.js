// Why one echo was named or rejected.

import { find, make, write } from "../dom.js";
import { FLOOR_DB, comparison, draw } from "../plots.js";
import { NONE, chance, counted, fixed, percent, timeOfDay } from "../words.js";

const LISTED = 4;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

const panel = find("#explanation");
let awaited = null;
let opener = null;

export function closeExplanation() {
  if (panel.contains(document.activeElement)) {
    panel.hidden = true;
    (opener?.isConnected ? opener : find("#decisions-panel")).focus({ preventScroll: true });
  }
  [awaited, panel.hidden] = [null, true];
}

find("button", panel).onclick = closeExplanation;
addEventListener("keydown", ({ key }) => key === "Escape" && !find("dialog[open]") && closeExplanation());

/** Shows the answer that `asked` promises, unless another echo has been picked by then. */
export async function explain(decision, asked) {
  [awaited, opener] = [asked, document.activeElement];
  const answer = await asked;
  if (awaited !== asked) return;
  const subject = [decision.track, timeOfDay(decision.time), decision.id];
  write(find(".subject", panel), subject.filter((part) => part !== null).join(" · "));
  find("#why").replaceChildren(...verdict(answer));
  showProfiles(answer);
  showRows("#best-classes", answer.classes, ({ label, score }) => [label, fixed(score, 2)]);
  write(find("#matched-samples th"), `Samples of ${answer.nearest}`);
  showRows("#matched-samples", answer.samples, ({ id, track, version, aspect, distance }) => [
    `${track ?? `sample ${id}`}${version ? `, version ${version}` : ""}`,
    fixed(aspect, 0, "°"),
    fixed(distance, 2),
  ]);
  panel.hidden = false;
  if (!opener.checkVisibility()) panel.focus({ preventScroll: true });
}

function verdict(answer) {
  const { rejected, nearest, p_value: p, frame, samples, served } = answer;
  const outcome = (decided) => (decided.rejected ? "rejected" : `named ${decided.nearest}`);
  const rate = percent(answer.false_reject_rate, 1);
  const sentences = [
    nearest === null && "The model has no classes yet.",
    answer.threshold != null && `Score ${fixed(answer.score, 2)}, threshold ${fixed(answer.threshold, 2)}.`,
    p === null ? "The model has no threshold yet." : `p\u00a0=\u00a0${chance(p)}, at a false-reject rate of ${rate}.`,
    frame && `Nearest frame: ${frame.label}${span(frame.aspects)}, ${counted(frame.samples, "sample")}.`,
    (answer.negative_distance ?? Infinity) < samples[0]?.distance && "A negative example is nearer still.",
    served && outcome(served) !== outcome(answer) && `At the time it was ${outcome(served)}.`,
  ];
  const headline = rejected ? "Rejected." : `Named ${nearest}.`;
  return [make("b", { className: rejected ? "warn" : "good" }, headline), ` ${sentences.filter(Boolean).join(" ")}`];
}

const span = (aspects) => (aspects ? ` at ${aspects.map((a) => fixed(a, 0)).join("–")}°` : "");

function showProfiles({ profile, stored, cells }) {
  const decibels = (magnitudes) => (magnitudes ?? []).map((m) => Math.max(20 * Math.log10(m), FLOOR_DB));
  const count = profile?.length ?? 0;
  const width = Math.max(100 / count, 0.6);
  const bands = cells.map(({ cell }) => `M${(100 * cell) / (count - 1) - width / 2} 0h${width}V100h${-width}Z`);
  draw(find("svg", panel), [["worst", bands.join("")], ...comparison(decibels(profile), decibels(stored))]);
  find(".x-axis", panel).replaceChildren(...TICKS.map((share) => make("span", {}, Math.round(share * count))));
  const gap = ({ cell, echo_db: own, stored_db: other }) =>
    `${cell}\u00a0(${own > other ? "+" : "−"}${fixed(Math.abs(own - other), 0, "\u00a0dB")})`;
  write(find("#worst-cells"), `Cells that differ most: ${cells.slice(0, LISTED).map(gap).join(", ") || NONE}`);
}

function showRows(table, items, cellsOf) {
  const cell = (text, at) => make("td", { className: at ? "number" : "", title: text }, String(text));
  const rows = items.slice(0, LISTED).map((item) => make("tr", {}, ...cellsOf(item).map(cell)));
  find(`${table} tbody`).replaceChildren(...rows);
}
