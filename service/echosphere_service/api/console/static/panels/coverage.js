// The classes' aspect coverage.

import { fill, find, make, write } from "../dom.js";
import { polar } from "../plots.js";
import { counted, percent } from "../words.js";

const MOST_CLASSES = 200;

export function showCoverage(classes) {
  const create = () => {
    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    return make("li", {}, svg, make("span"), make("small"));
  };
  // With very many classes, those that most need more echoes are shown.
  const shown = new Set(classes.toSorted((a, b) => a.samples - b.samples).slice(0, MOST_CLASSES));
  fill(find("#coverage"), classes.filter((entry) => shown.has(entry)), create, (item, entry) => {
    const sectors = entry.aspect_coverage;
    const share = sectors.filter(Boolean).length / sectors.length;
    const covered = share ? `${percent(share)} covered` : "no aspects";
    polar(find("svg", item), sectors);
    write(find("span", item), (item.title = String(entry.label)));
    write(find("small", item), `${counted(entry.samples, "sample")}\n${covered}`);
  });
}
