// The waterfall, and the latest echo over its nearest stored sample.

import { fill, find, make, write } from "../dom.js";
import { comparison, draw, ticks } from "../plots.js";
import { age, degrees, fixed } from "../words.js";

const RAMP = ["#0a1018", "#0e1c3a", "#16477a", "#1f8f9b", "#74d9a6", "#fdf6b2"];
const NAMED = 0xff59561f; // as little-endian RGBA
const REJECTED = 0xff4eb0f6;
const HEIGHTS = [25, 50, 100, 200];
const TICKS = [0, 0.25, 0.5, 0.75, 1];

const chart = find("#waterfall");
const colours = palette();
for (const { style } of document.querySelectorAll(".ramp")) style.background = `linear-gradient(90deg, ${RAMP.join()})`;

function palette() {
  const brush = make("canvas", { width: 256, height: 1 }).getContext("2d");
  const gradient = brush.createLinearGradient(0, 0, 256, 0);
  RAMP.forEach((colour, at) => gradient.addColorStop(at / (RAMP.length - 1), colour));
  brush.fillStyle = gradient;
  brush.fillRect(0, 0, 256, 1);
  return new Uint32Array(brush.getImageData(0, 0, 256, 1).data.buffer);
}

function paint(canvas, width, height, count, colourAt) {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < count; at++) pixels[at] = colourAt(at);
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
}

function label(axis, texts) {
  fill(find(axis, chart), texts, () => make("span"), write);
}

export function showWaterfall(waterfall, now) {
  const { levels = "", times = [], rejected = [], cells = 0, channels = 1 } = waterfall ?? {};
  const bytes = atob(levels);
  const height = HEIGHTS.find((rows) => rows >= times.length) ?? times.length;
  const width = bytes.length / times.length || 1;
  paint(find(".levels", chart), width, height, bytes.length, (at) => colours[bytes.charCodeAt(at)]);
  paint(find(".verdicts", chart), 1, height, times.length, (at) => (rejected[at] ? REJECTED : NAMED));
  find(".empty", chart).hidden = times.length > 0;
  const ages = TICKS.map((share) => now - times[Math.round(share * (height - 1))]);
  const shown = (seconds) => (seconds < 10 ? fixed(Math.max(seconds, 0), 1, " s") : age(seconds));
  label(".y-axis", ages.map((seconds) => (Number.isNaN(seconds) ? "" : shown(seconds))));
  label(".x-axis", ticks(cells, channels));
  find(".x-axis", chart).classList.toggle("lanes", channels > 1);
}

/** The match is by the model as it is now, which may not be the one that made the `decision`. */
export function showOverlay(echo, decision) {
  draw(find("#overlay svg"), comparison(echo?.profile, echo?.stored));
  if (!echo?.stored) return write(find("#stored-name"), "stored sample");
  const aspect = echo.stored_aspect === null ? "" : ` at ${degrees(echo.stored_aspect)}`;
  const same = String(echo.stored_label) === String(decision.nearest);
  write(find("#stored-name"), `${same ? "stored" : "nearest now"}: ${echo.stored_label}${aspect}`);
}
