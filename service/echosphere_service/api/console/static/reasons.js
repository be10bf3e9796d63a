// A decision in words: why it came out so, and what to do about it.

import { degrees, fixed, likelihood, listed } from "./words.js";

const LISTED_CLASSES = 3;

/** `explain(why, aspect, classes)` gives the cause and the advice. */
const REASONS = {
  unlike: {
    brief: "unlike any",
    explain(_, aspect, classes) {
      const gaps = lacking(classes, aspect);
      const where = aspect === null ? "some aspects" : degrees(aspect);
      const doubt = `It could also be a class with no samples at ${where}: ${listed(gaps, LISTED_CLASSES)}.`;
      const advice = "If its track stays unknown, name it under Unknown targets.";
      return ["it is unlike every known class", gaps.length ? `${advice} ${doubt}` : advice];
    },
  },
  too_noisy: {
    brief: "too noisy",
    explain: ({ snr_db: snr }) => [
      `it is too noisy to judge, at an SNR of ${fixed(snr, 0, "\u00a0dB")}`,
      "That is no sign of a new target. Wait for stronger echoes, and do not teach this one.",
    ],
  },
  aspect_not_covered: {
    brief: "new aspect",
    explain: (_, aspect) => [
      `no class has been trained near its aspect of ${degrees(aspect)}`,
      "It may be a known target. If you know which, teach its track under Late label.",
    ],
  },
  negative: {
    brief: "negative",
    explain: ({ snr_db: snr }) => [
      "it is most like the negative examples, such as clutter or decoys",
      snr < 0 ? "It is also very noisy, so do not teach it." : "If it is a real target, teach its track instead.",
    ],
  },
  no_model: {
    brief: "no classes",
    explain: () => ["the model has no classes yet", "Enrol a group under Unknown targets, or import a model."],
  },
};

export const briefReason = (reason) => REASONS[reason]?.brief ?? "rejected";

/** A headline and a sentence of advice. `aspect` is the one that was sent, and `classes` are the model's. */
export function inWords(why, aspect, classes) {
  if (!why.rejected) return [`Named ${why.nearest}, with a probability of ${likelihood(why.probability)}.`, ""];
  const [cause, advice] = REASONS[why.reason].explain(why, aspect, classes);
  return [`Rejected: ${cause}.`, advice];
}

/** The classes that have aspects, but none in this one's sector. Without an aspect, any gap counts. */
function lacking(classes, aspect) {
  const hasGap = (sectors) =>
    aspect === null ? sectors.includes(0) : sectors.at(Math.floor((sectors.length * (aspect % 360)) / 360)) === 0;
  return classes.filter(({ aspect_coverage: own }) => own.some(Boolean) && hasGap(own)).map(({ label }) => label);
}
