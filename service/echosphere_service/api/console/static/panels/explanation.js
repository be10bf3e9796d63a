// Why one echo was named or rejected.

import { find, make, write } from "../dom.js";
import { across, comparison, draw, isSigned, ticks, toScale } from "../plots.js";
import { briefReason, inWords } from "../reasons.js";
import { NONE, chance, degrees, fixed, likelihood, percent, timeOfDay } from "../words.js";

const LISTED = 4;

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
export async function explain(decision, asked, classes) {
  [awaited, opener] = [asked, document.activeElement];
  const answer = await asked;
  if (awaited !== asked) return;
  const subject = [decision.track, timeOfDay(decision.time), decision.id];
  write(find(".subject", panel), subject.filter((part) => part !== null).join(" · "));
  showVerdict(answer, decision, classes);
  showFigures(answer, decision);
  showProfiles(answer);
  showRows("#best-classes", answer.classes, ({ label, probability }) => [label, likelihood(probability)]);
  write(find("#best-classes th"), answer.rejected ? "If it is known" : "Best classes");
  write(find("#matched-samples th"), `Samples of ${answer.nearest}`);
  showRows("#matched-samples", answer.samples, ({ id, track, version, aspect, distance }) => [
    `${track ?? `sample ${id}`}${version ? `, version ${version}` : ""}`,
    degrees(aspect),
    fixed(distance, 2),
  ]);
  panel.hidden = false;
  if (!opener.checkVisibility()) panel.focus({ preventScroll: true });
}

function showVerdict(answer, decision, classes) {
  const [headline, advice] = inWords(answer, decision.sent_aspect, classes);
  const outcome = ({ reason, nearest }) => (reason ? `rejected (${briefReason(reason)})` : `named ${nearest}`);
  const before = outcome(decision) === outcome(answer) ? "" : `At the time it was ${outcome(decision)}.`;
  const lead = make("b", { className: answer.rejected ? "warn" : "good" }, headline);
  find("#why").replaceChildren(lead, ` ${advice} ${before}`);
}

function showFigures(answer, decision) {
  const { p_value: p, threshold, false_reject_rate: rate } = answer;
  const figures = {
    SNR: fixed(answer.snr_db, 0, " dB"),
    "Aspect sent": decision.sent_aspect === null ? "none" : degrees(decision.sent_aspect),
    Estimated: degrees(answer.classes[0]?.aspect),
    Score: fixed(answer.score, 2) + (threshold == null ? "" : `, needs ${fixed(threshold, 2)}`),
    "p-value": p === null ? "no threshold yet" : chance(p),
  };
  const figure = ([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value));
  find("#figures").replaceChildren(...Object.entries(figures).map(figure));
  const meaning = `The share of known echoes that fit no better. Up to ${percent(rate, 1)} is rejected.`;
  find("#figures").lastChild.title = meaning;
}

function showProfiles({ profile, stored, cells }) {
  const [echo, match] = toScale(profile, stored);
  const [channels, count] = [echo.length, echo[0].length];
  const width = Math.max(100 / count / channels, 0.6);
  const band = ({ cell, channel }) =>
    `M${across(cell, count, channel ?? 0, channels) - width / 2} 0h${width}V100h${-width}Z`;
  draw(find("svg", panel), [["worst", cells.map(band).join("")], ...comparison(echo, match)]);
  find(".x-axis", panel).replaceChildren(...ticks(count, channels).map((text) => make("span", {}, text)));
  find(".x-axis", panel).classList.toggle("lanes", channels > 1);
  const worst = cells.slice(0, LISTED).map((cell) => cellInWords(cell, channels));
  write(find("#worst-cells"), `Cells that differ most: ${worst.join(", ") || NONE}`);
}

function cellInWords({ cell, channel, echo_db: own, stored_db: other }, channels) {
  const place = channels > 1 && channel != null ? `${cell} of channel ${channel}` : cell;
  if (isSigned()) return place;
  return `${place}\u00a0(${own > other ? "+" : "−"}${fixed(Math.abs(own - other), 0, "\u00a0dB")})`;
}

function showRows(table, items, cellsOf) {
  const cell = (text, at) => make("td", { className: at ? "number" : "", title: text }, String(text));
  const rows = items.slice(0, LISTED).map((item) => make("tr", {}, ...cellsOf(item).map(cell)));
  find(`${table} tbody`).replaceChildren(...rows);
}
