// Line plots and the polar plot, as SVG paths.

const FLOOR_DB = -40;
const LANE_GAP = 0.08;
const FEWEST_CELLS_QUARTERED = 12;

let signed = false;

/** Signed features are drawn on a linear scale from −1 to 1, and magnitudes in dB below their peak. */
export function useSignedScale(wanted) {
  signed = wanted;
  document.body.dataset.scale = signed ? "signed" : "decibels";
}

export const isSigned = () => signed;

const channelsOf = (profile) => (Array.isArray(profile?.[0]) ? profile : [profile ?? []]);

/** Profiles of linear values as the plots take them, by channel and on one scale. */
export function toScale(...profiles) {
  const peak = profiles.flat(2).reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  const scaled = (value) => (signed ? value / peak : Math.max(20 * Math.log10(value / peak), FLOOR_DB));
  return profiles.map((profile) => channelsOf(profile).map((values) => values.map(scaled)));
}

/** Where a cell lies across a plot in which channels stand side by side. */
export function across(cell, cells, channel = 0, channels = 1) {
  const gap = channels > 1 ? LANE_GAP : 0;
  return (100 * (channel + gap / 2 + ((1 - gap) * cell) / Math.max(cells - 1, 1))) / channels;
}

/** The marks under such a plot. */
export function ticks(cells, channels) {
  if (channels > 1) return Array.from({ length: channels }, (_, at) => `channel ${at}`);
  if (cells < FEWEST_CELLS_QUARTERED) return Array.from({ length: cells }, (_, cell) => cell);
  return [0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * cells));
}

/** `layers` pairs each path's class with its outline, in a box of 100 by 100. */
export function draw(svg, layers) {
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.replaceChildren(
    ...layers.map(([className, outline]) => {
      const path = document.createElementNS(svg.namespaceURI, "path");
      path.setAttribute("class", className);
      path.setAttribute("d", outline);
      return path;
    }),
  );
}

export const level = (value, low, high) => (100 * (high - value)) / (high - low);

/** A line over a shaded area. It breaks where a value is null. */
export function trace(values, low, high, className = "", ...lane) {
  const stretches = [[]];
  values.forEach((value, at) => {
    if (value == null) stretches.push([]);
    else stretches.at(-1).push([across(at, values.length, ...lane), level(value, low, high)]);
  });
  const drawn = stretches.filter((points) => points.length);
  const line = (points) => `M${points.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(1)}`).join("L")}h0`;
  const base = signed && low < 0 ? level(0, low, high) : 100;
  return [
    [`area ${className}`, drawn.map((points) => `${line(points)}V${base}H${points[0][0]}Z`).join("")],
    [`trace ${className}`, drawn.map(line).join("")],
  ];
}

export function outline(profile, className = "") {
  const [channels, range] = [channelsOf(profile), signed ? [-1, 1] : [FLOOR_DB, 0]];
  return channels.flatMap((values, at) => trace(values, ...range, className, at, channels.length));
}

/** An echo over a stored profile. */
export function comparison(echo, stored) {
  const parts = channelsOf(echo).length > 1 ? echo.length : 4;
  const rules = Array.from({ length: parts - 1 }, (_, at) => `M${(100 * (at + 1)) / parts} 0V100`);
  const lines = outline(echo, "echo").filter(([className]) => className.startsWith("trace"));
  return [["rule", `M0 50H100${rules.join("")}`], ...outline(stored, "stored"), ...lines];
}

function point(radius, degrees) {
  const angle = (degrees * Math.PI) / 180;
  return `${(50 + radius * Math.sin(angle)).toFixed(1)} ${(50 - radius * Math.cos(angle)).toFixed(1)}`;
}

const ring = (radius) => `M50 ${50 - radius}a${radius} ${radius} 0 1 0 0.01 0`;

/** Each sector's area shows its count. The rim is marked where a sector is empty. */
export function polar(svg, counts) {
  const most = Math.max(...counts);
  const step = 360 / counts.length;
  const arc = (radius, at, inset) =>
    `${point(radius, at * step + inset)}L${point(radius, (at + 1) * step - inset)}`;
  const petals = counts.map((n, at) => (n ? `M50 50L${arc(44 * Math.sqrt(n / most), at, 0.8)}Z` : ""));
  const gaps = counts.map((n, at) => (n || !most ? "" : `M${arc(48, at, 0)}`));
  draw(svg, [
    ["rule", `${ring(48)}${ring(24)}M50 2V98M2 50H98`],
    ["petals", petals.join("")],
    ["gaps", gaps.join("")],
  ]);
}
