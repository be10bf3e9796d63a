export const NONE = "–";

export const whole = (value) => Math.round(value).toLocaleString("en");

export const fixed = (value, digits, unit = "") => (value == null ? NONE : value.toFixed(digits) + unit);

export const percent = (share, digits = 0) => (share == null ? NONE : fixed(100 * share, digits, "%"));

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

export function age(seconds) {
  if (seconds < 1.5) return "now";
  if (seconds < 100) return `${whole(seconds)} s`;
  return seconds < 6000 ? `${whole(seconds / 60)} min` : `${whole(seconds / 3600)} h`;
}
