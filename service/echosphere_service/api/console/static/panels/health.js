// The row of tiles, and the drift banner.

import { find, write } from "../dom.js";
import { draw, level, trace } from "../plots.js";
import { NONE, counted, duration, percent, whole } from "../words.js";

const SHOWN_SECONDS = 60;

let backlogs;

export function resetHealth() {
  backlogs = Array(SHOWN_SECONDS).fill(null);
  for (const { id } of find(".tiles").children) tile(`#${id}`, NONE, "no data yet", []);
  find("#accuracy").title = "";
  find("#drift").hidden = true;
}

function tile(id, figure, remark, layers, warns = false) {
  const node = find(id);
  write(find("b", node), figure);
  write(find("small", node), remark);
  node.classList.toggle("warn", warns);
  draw(find("svg", node), [["rule", "M0 100H100"], ...layers]);
}

function sparkline(values, limit = null) {
  const high = 1.1 * Math.max(...values, limit) || 1;
  const limits = limit === null ? [] : [["limit", `M0 ${level(limit, 0, high)}H100`]];
  return [...trace(values, 0, high), ...limits];
}

export function showHealth(status) {
  const { history, echoes_per_second: rate, kept_share: kept } = status;
  const thinned = kept !== null && kept < 1 ? `, ${percent(kept, kept < 0.1 ? 1 : 0)} kept` : "";
  const figure = rate && rate < 10 ? rate.toFixed(1) : whole(rate);
  tile("#rate", figure, `echoes a second${thinned}`, sparkline(history.echoes));
  const longest = status.longest_latency_seconds;
  const remark = longest === null ? "no echoes just now" : `longest ${duration(longest)}`;
  tile("#latency", duration(status.latency_seconds), remark, sparkline(history.latency_seconds));
  backlogs = [...backlogs.slice(1), status.backlog];
  tile("#backlog", whole(status.backlog), "stream entries waiting", sparkline(backlogs));
  showDrift(status.drift, history);
  showScore(status.score);
}

function showDrift(drift, history) {
  const rate = percent(drift.rejection_rate, 1);
  const range = `${whole(100 * drift.lowest)}–${percent(drift.highest)}`;
  const unmeasured = drift.echoes < 100 ? "too few recent echoes" : "not calibrated yet";
  const remark = drift.state === "unmeasured" ? unmeasured : `calibrated for ${range}`;
  const advice = {
    high: "Look for unknown targets or a changed radar.",
    low: "The threshold may be too lax. Calibrate again.",
  }[drift.state];
  const shares = history.echoes.map((echoes, at) => (echoes ? history.rejected[at] / echoes : null));
  tile("#rejection", rate, remark, sparkline(shares, drift.highest), Boolean(advice));
  // No live figure here: a screen reader speaks the banner each time that it changes.
  const side = drift.state === "high" ? "above" : "below";
  const hints = drift.hints && `Check the tracker: ${drift.hints.replace(/\d+% of/, "some of")}.`;
  const heading = advice ? `rejections are ${side} the calibrated range` : "the aspects seem wrong";
  write(find("#drift b"), `Drift: ${heading}.`);
  write(find("#drift span"), (find("#drift").title = [advice, hints].filter(Boolean).join(" ")));
  find("#drift").hidden = !advice && !hints;
}

function showScore(score) {
  const remark = score.echoes ? `over ${counted(score.echoes, "late label")}` : "needs late labels";
  const bar = (share) => `M0 60H${100 * share}V100H0Z`;
  const layers = score.echoes ? [["area", bar(1)], ["petals", bar(score.accuracy)]] : [];
  tile("#accuracy", percent(score.accuracy, 1), remark, layers);
  find("#accuracy").title = score.echoes
    ? `Known classes: ${score.named} named, ${score.misnamed} misnamed, ${score.rejected} rejected. ` +
      `New classes: ${score.new_rejected} rejected, ${score.new_misnamed} misnamed.`
    : "";
}
