// Shows one row's answer, and its reasons.

import { element } from "./common.js";

export const COVERAGE = 0.9;
const MOST_LABELS = 6; // whose probabilities are shown, besides the predicted ones
const COLOURS = 8; // of modalities, in the style sheet
const FAINTEST = 0.35; // the strength of the weakest reason's shading, where the strongest has 1

const percent = (share) =>
  share.toLocaleString("en", { style: "percent", maximumFractionDigits: share > 0.99 ? 1 : 0 });
const amount = (value, signDisplay) =>
  value?.toLocaleString("en", { maximumSignificantDigits: 4, signDisplay }) ?? "unbounded";
const direction = (reason) => (reason.effect > 0 ? "for" : "against");

/** The class of the style sheet that gives the modality at this index its colour. */
export const colour = (index) => `colour-${index % COLOURS}`;

/** A prediction as text: a number, a label as Python writes it, or tags. */
function written(model, prediction) {
  if (model.task === "regression") return amount(prediction);
  const name = (label) => model.labels[model.classes.indexOf(label)];
  return Array.isArray(prediction) ? prediction.map(name).join(", ") || "no tag" : name(prediction);
}

/** The answer in a few words. */
export function brief(model, record) {
  return record.abstained ? "Left to a person" : written(model, record.prediction);
}

function barRow(name, share, figure, style, remark) {
  const fill = element("i");
  fill.style.width = `${100 * share}%`;
  return element(
    "li",
    { class: style },
    element("span", {}, element("bdi", {}, name), " ", remark),
    element("span", { class: "figure" }, figure),
    element("span", { class: "bar" }, fill),
  );
}

function bars(title, rows) {
  return element("div", {}, element("h3", {}, title), element("ul", { class: "bars" }, ...rows));
}

function probabilities(model, record) {
  const predicted = [record.prediction ?? record.suggested].flat();
  const all = model.labels.map((name, index) => {
    return { name, share: record[`probability_${name}`], isPredicted: predicted.includes(model.classes[index]) };
  });
  const shown = all.sort((a, b) => b.share - a.share).filter((one, rank) => rank < MOST_LABELS || one.isPredicted);
  const rows = shown.map((one) => barRow(one.name, one.share, percent(one.share), one.isPredicted ? "predicted" : ""));
  return bars(shown.length < all.length ? `The likeliest of ${all.length}` : "Probabilities", rows);
}

function weights(model, record) {
  const rows = model.modalities.map(({ name }, index) => {
    const [weight, own, status] = ["weight", "prediction", "status"].map((prefix) => record[`${prefix}_${name}`]);
    const remark = element(
      "span",
      {},
      element("span", { class: `badge ${status}` }, status),
      own !== null && element("span", { class: "quiet" }, " alone: ", element("bdi", {}, written(model, own))),
    );
    return barRow(name, weight ?? 0, weight === null ? "–" : percent(weight), colour(index), remark);
  });
  return bars("Weight of each modality", rows);
}

function doubt(model, record) {
  const suggestion = record.abstained ? `The model suggests ${written(model, record.suggested)}. ` : "";
  if (model.task === "regression") {
    const interval = `${percent(COVERAGE)} interval: ${amount(record.low)} to ${amount(record.high)}.`;
    return `${suggestion}${interval} Spread: ${amount(record.spread)}.`;
  }
  const of = model.task === "multilabel" ? " of its least sure tag" : "";
  return `${suggestion}${percent(record.confidence)} sure${of}.`;
}

/** The elements that show a record of `POST /predict`. */
export function showAnswer(model, record, warnings) {
  return [
    element("h2", { class: "quiet" }, model.label ?? "Prediction"),
    element("p", { class: "prediction" }, element("bdi", {}, brief(model, record))),
    element("p", { class: "quiet" }, doubt(model, record)),
    ...warnings.map((warning) => element("p", { class: "warning" }, warning)),
    model.labels.length ? probabilities(model, record) : "",
    weights(model, record),
  ];
}

function shade(tag, reason, ...children) {
  const made = element(tag, { class: `shade ${direction(reason)}`, title: reason.part }, ...children);
  made.style.setProperty("--strength", FAINTEST + (1 - FAINTEST) * reason.strength);
  return made;
}

/** The text with each reason's words marked. The server counts characters, where JavaScript's strings do not. */
function markedText(text, reasons) {
  const characters = Array.from(text);
  const marks = reasons.flatMap((reason) => reason.place.spans.map(([start, end]) => ({ start, end, reason })));
  const shown = element("p", { class: "marked", dir: "auto", tabindex: 0 });
  let done = 0;
  for (const { start, end, reason } of marks.sort((a, b) => a.start - b.start)) {
    shown.append(characters.slice(done, start).join(""), shade("mark", reason, characters.slice(start, end).join("")));
    done = end;
  }
  shown.append(characters.slice(done).join(""));
  return shown;
}

/** A shaded box, whose sides are given as shares of its parent's. */
function region(reason, [left, top, right, bottom]) {
  const made = shade("span", reason);
  made.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return made;
}

/** A modality's input with its reasons shaded; nothing for parts that the list shows well enough, such as columns. */
function shadedInput(sent, reasons) {
  const [{ cell, media }] = sent;
  const having = (key) => reasons.filter((reason) => key in reason.place);
  if (having("spans").length && sent.length === 1) return markedText(cell, having("spans"));
  if (!media || media.hidden) return "";
  if (having("box").length) {
    const regions = having("box").map((reason) => region(reason, reason.place.box));
    return element("div", { class: "picture" }, element("img", { src: media.src, alt: "Your picture" }), ...regions);
  }
  if (having("seconds").length && Number.isFinite(media.duration)) {
    const stretches = having("seconds").map((reason) => {
      const [start, stop] = reason.place.seconds.map((time) => Math.min(1, time / media.duration));
      return region(reason, [start, 0, stop, 1]);
    });
    return element(
      "div",
      { class: "timeline" },
      ...stretches,
      `${reasons[0].modality}, 0 to ${amount(media.duration)} s`,
    );
  }
  return "";
}

/** The elements that show a record's reasons. `sent` lists each input's `modality`, `cell` and `media`. */
export function showReasons(model, record, sent) {
  if (!record.reasons.length) return [];
  const strongest = Math.abs(record.reasons[0].effect);
  const reasons = record.reasons.map((reason) => ({ ...reason, strength: Math.abs(reason.effect) / strongest }));
  const isNumber = model.task === "regression";
  const rows = reasons.map((reason) => {
    const effect = Number((isNumber ? reason.effect : 100 * reason.effect).toPrecision(isNumber ? 3 : 2));
    const remark = reason.part !== reason.modality && element("span", { class: "quiet" }, reason.modality);
    return barRow(reason.part, reason.strength, amount(effect, "always"), direction(reason), remark);
  });
  const inputs = model.modalities.map(({ name }) => {
    const own = reasons.filter((reason) => reason.modality === name);
    return own.length
      ? shadedInput(
          sent.filter((one) => one.modality === name),
          own,
        )
      : "";
  });
  const key = isNumber
    ? "How far each part raises (blue) or lowers (orange) the number."
    : "Points of probability for (blue) or against (orange) the answer.";
  return [bars("Reasons", rows), element("p", { class: "quiet" }, key), ...inputs];
}
