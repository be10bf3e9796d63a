// Line plots and the polar plot, as SVG paths.

export const FLOOR_DB = -40;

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
export function trace(values, low, high, className = "") {
  const stretches = [[]];
  values.forEach((value, at) => {
    if (value == null) stretches.push([]);
    else stretches.at(-1).push([(100 * at) / (values.length - 1), level(value, low, high)]);
  });
  const drawn = stretches.filter((points) => points.length);
  const line = (points) => `M${points.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(1)}`).join("L")}h0`;
  return [
    [`area ${className}`, drawn.map((points) => `${line(points)}V100H${points[0][0]}Z`).join("")],
    [`trace ${className}`, drawn.map(line).join("")],
  ];
}

/** An echo over a stored profile, both in dB below their peaks. */
export const comparison = (echo, stored) => [
  ["rule", "M0 50H100M25 0V100M50 0V100M75 0V100"],
  ...trace(stored, FLOOR_DB, 0, "stored"),
  trace(echo, FLOOR_DB, 0, "echo")[1],
];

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
