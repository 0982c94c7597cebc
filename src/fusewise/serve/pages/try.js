// Builds the form from the model's columns, and asks for an answer whenever it changes.

import { COVERAGE, brief, colour, showAnswer, showReasons } from "./answer.js";
import { element, fetchJson } from "./common.js";
import { field } from "./inputs.js";

const REASONS = 5;
const part = (id) => document.getElementById(id);

let model; // what `GET /form` gave
let groups = []; // each modality's name, switch and fields
let options = []; // fields whose names are query options
let version = 0; // of the form; an answer to an earlier one is dropped
let pending = Promise.resolve(); // the requests under way

function modalityGroup(modality, index) {
  const fields = modality.columns.map((column) => field(column, model.max_bytes));
  const toggle = element("input", { type: "checkbox", role: "switch", checked: "" });
  const inputs = element(
    "fieldset",
    { class: "fields", "aria-label": modality.name },
    ...fields.map((one) => one.node),
  );
  toggle.onchange = () => (inputs.disabled = !toggle.checked);
  const heading = element("label", { class: "switch" }, element("bdi", {}, modality.name), toggle);
  const isAlone = fields.length === 1 && fields[0].name === modality.name;
  const node = element("section", { class: `card ${colour(index)} ${isAlone ? "alone" : ""}` }, heading, inputs);
  return { name: modality.name, toggle, fields, node };
}

function optionFields() {
  if (model.task === "regression") return [field({ name: "abstain", hint: "The greatest spread to answer." })];
  let threshold = `A class and the probability that gives it, as in ${model.labels[0]}=0.3.`;
  if (model.task === "multilabel") threshold = "The probability that gives any tag, such as 0.3.";
  else if (model.labels.length === 2) threshold = `The probability that gives “${model.labels[1]}”, such as 0.3.`;
  return [
    field({ name: "threshold", hint: threshold }),
    field({ name: "abstain", hint: "The least confidence to answer, such as 0.8." }),
  ];
}

function clear() {
  version++;
  groups = model.modalities.map(modalityGroup);
  options = optionFields();
  part("modalities").replaceChildren(...groups.map((group) => group.node));
  part("options").replaceChildren(...options.map((option) => option.node));
  show({});
}

function show({ answer = [], summary = "", error = "" }) {
  part("answer").replaceChildren(...answer);
  part("reasons").replaceChildren();
  part("brief").textContent = error ? "No answer" : summary;
  part("error").textContent = error;
  part("invitation").hidden = Boolean(answer.length || error);
  part("result").ariaBusy = false;
}

/** The filled inputs of the modalities that are on. */
async function readInputs() {
  const sent = [];
  for (const group of groups.filter((one) => one.toggle.checked)) {
    for (const one of group.fields) {
      try {
        const cell = await one.read();
        if (cell !== null) sent.push({ modality: group.name, column: one.name, cell, media: one.preview?.() });
      } catch (error) {
        throw Object.assign(error, { field: one });
      }
    }
  }
  return sent;
}

function ask(sent, further) {
  const query = new URLSearchParams(further);
  for (const option of options.filter((one) => one.read())) query.set(option.name, option.read());
  const row = Object.fromEntries(sent.map(({ column, cell }) => [column, cell]));
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ rows: [row] }),
  };
  return fetchJson(`predict?${query}`, request);
}

/** The server's messages quote the column that they are about. */
const mentions = (message, one) => message.includes(`'${one.name}'`);

/** In place of the answer, and beside the column or option at fault. */
function showError(error, fields) {
  const message = error.message.replace(/^row 0: /i, "");
  const column = error.field ?? fields.find((one) => mentions(message, one));
  const option = options.find((one) => one.read() && message.includes(one.name));
  (column ?? option)?.setProblem(message);
  show({ error: error.field ? `${error.field.name}: ${message}` : message });
}

/** The answer comes first, since reasons take several times as long. */
async function answer(asked) {
  if (asked !== version) return;
  const fields = groups.flatMap((group) => group.fields);
  for (const one of [...fields, ...options]) one.setProblem("");
  try {
    const sent = await readInputs();
    const answered = await ask(sent, model.task === "regression" ? { coverage: COVERAGE } : { probabilities: true });
    if (asked !== version) return;
    const [record] = answered.predictions;
    const blank = fields.filter((one) => !sent.some(({ column }) => column === one.name));
    const warnings = answered.warnings.filter((warning) => !blank.some((one) => mentions(warning, one)));
    show({ answer: showAnswer(model, record, warnings), summary: brief(model, record) });

    part("reasons").append(element("p", { class: "quiet" }, "Finding reasons…"));
    const reasons = await ask(sent, { reasons: REASONS }).then(
      ({ predictions }) => showReasons(model, predictions[0], sent),
      (error) => [element("p", { class: "error" }, error.message)],
    );
    if (asked === version) part("reasons").replaceChildren(...reasons);
  } catch (error) {
    if (asked !== version) return;
    showError(error, fields);
  }
}

/** One request runs at a time. Of the changes made meanwhile, only the last is answered. */
function predict() {
  const asked = ++version;
  part("result").ariaBusy = true;
  pending = pending.then(() => answer(asked));
}

function about() {
  const what = { regression: "A number", classification: "One of", multilabel: "Any of" }[model.task];
  const labels = model.labels.length
    ? ` ${model.labels.length} ${model.task === "multilabel" ? "tags" : "classes"}`
    : "";
  return `${what}${labels}, from ${model.modalities.map(({ name }) => name).join(", ")}`;
}

part("form").onsubmit = (event) => {
  event.preventDefault();
  predict();
  part("result").scrollIntoView({ block: "nearest" }); // on a phone it lies below the form
};
try {
  model = await fetchJson("form");
  part("about").textContent = about();
  part("form").onchange = predict;
  part("form").onreset = clear;
  clear();
} catch (error) {
  show({ error: error.message });
}
