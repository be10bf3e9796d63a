// The false-reject rate, and what each rate would buy.

import { act, configure } from "../actions.js";
import { find, make, tell, write } from "../dom.js";
import { SteadyList } from "../steady.js";
import { percent } from "../words.js";

const form = find("#rate-form");
const field = form.elements.rate;
const choices = new SteadyList(find("#trade"), {
  key: ({ false_reject_rate: rate }) => rate,
  create: () => make("button", { type: "button" }, make("span"), make("progress"), make("span")),
  update: showChoice,
});

const inPercent = (rate) => String(Number((100 * rate).toPrecision(12)));

export function resetRate() {
  field.defaultValue = "";
  form.reset();
  choices.clear();
  write(find("#trade + .empty"), "Estimating…");
}

export function showRate({ settings, supported_false_reject_rate: supported }) {
  const rate = settings.false_reject_rate;
  const edited = field.value !== field.defaultValue;
  field.defaultValue = inPercent(rate);
  if (!edited) form.reset();
  const limit = `The calibration has too few echoes for this rate, so ${percent(supported, 1)} is in force.`;
  tell(find("#rate-limit"), supported > rate && limit);
}

export function showTrade({ trade }) {
  const known = trade.filter(({ unknown_rejected: share }) => share !== null);
  // The row of a rate that is no longer in force must not stay, even under the pointer.
  choices.show(known, false);
  write(find("#trade + .empty"), "The trade can be estimated once the model has three classes and a threshold.");
}

function showChoice(button, { false_reject_rate: rate, unknown_rejected: share, current }) {
  const [known, bar, unknown] = button.children;
  write(known, `${inPercent(rate)}%`);
  write(unknown, percent(share));
  bar.value = share;
  button.ariaCurrent = current;
  button.ariaLabel = `${known.textContent} of known echoes, ${unknown.textContent} of unknown ones`;
  button.onclick = () => {
    field.value = inPercent(rate);
    find("button.primary", form).focus();
  };
}

form.onsubmit = (event) => {
  event.preventDefault();
  act(find("button.primary", form), async () => {
    const rate = Number((field.valueAsNumber / 100).toPrecision(12));
    const message = await configure({ false_reject_rate: rate });
    field.value = field.defaultValue = inPercent(rate);
    return message;
  });
};
