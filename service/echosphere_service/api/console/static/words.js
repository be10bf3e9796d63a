export const NONE = "–";

export const whole = (value) => Math.round(value).toLocaleString("en");

/** A value that rounds to zero has no sign. */
export const fixed = (value, digits, unit = "") =>
  value == null ? NONE : value.toFixed(digits).replace(/^-(?=[0.]*$)/, "") + unit;

export const degrees = (aspect) => fixed(aspect, 0, "°");

export const percent = (share, digits = 0) => (share == null ? NONE : fixed(100 * share, digits, "%"));

/** No decision is certain, so a probability is never rounded to all or nothing. */
export const likelihood = (p) => (p > 0.99 ? ">99%" : p != null && p < 0.01 ? "<1%" : percent(p));

/** The first few of `total` names. */
export function listed(names, most, total = names.length) {
  const shown = names.slice(0, most);
  return shown.join(", ") + (total > shown.length ? ` and ${whole(total - shown.length)} more` : "");
}

export function counted(count, one, many = `${one}s`) {
  return `${whole(count)} ${count === 1 ? one : many}`;
}

export const echoes = (count) => counted(count, "echo", "echoes");

/** Small p-values matter by their size, which three decimals would round away. */
export const chance = (p) => (p > 0 && p < 0.0005 ? p.toExponential(0) : fixed(p, 3));

export const timeOfDay = (seconds) => new Date(1000 * seconds).toLocaleTimeString("en-GB");

export function duration(seconds) {
  if (seconds == null) return NONE;
  return seconds < 1 ? fixed(1000 * seconds, seconds < 0.1 ? 1 : 0, " ms") : fixed(seconds, 1, " s");
}

export const ago = (seconds) => (seconds < 1.5 ? age(seconds) : `${age(seconds)} ago`);

export function age(seconds) {
  if (seconds < 1.5) return "now";
  if (seconds < 100) return `${whole(seconds)} s`;
  return seconds < 6000 ? `${whole(seconds / 60)} min` : `${whole(seconds / 3600)} h`;
}
