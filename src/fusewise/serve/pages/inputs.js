// How to ask for each sort of column.
//
// An input is `{control, read}`, and may be `wide` or have a `hint` or a `preview`. `read` gives the cell as a
// request holds it, or null for a blank. It throws an error if what was entered cannot be sent.

import { element } from "./common.js";

const MOST_LISTED = 40; // choices that are all shown; more are suggested as one types
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

function line(id, attributes = {}) {
  const control = element("input", { id, type: "text", dir: "auto", autocomplete: "off", ...attributes });
  return { control, read: () => control.value.trim() || null };
}

function text(id) {
  const control = element("textarea", { id, rows: 3, dir: "auto" });
  return { control, read: () => (control.value.trim() ? control.value : null), wide: true };
}

/** A plain number goes as one, whichever decimal mark training had. The server reads the rest, such as "5 kg". */
function number(id) {
  const { control, read } = line(id);
  const isPlain = (typed) => PLAIN_NUMBER.test(typed) && Number.isFinite(Number(typed));
  return { control, read: () => (isPlain(read()) ? Number(read()) : read()) };
}

function date(id, column) {
  const day = element("input", { id, type: "date" });
  const time = element("input", { type: "time", "aria-label": `${column.name}, time of day` });
  function read() {
    if (day.validity.badInput || time.validity.badInput) throw new Error("Complete the date and time, or clear them.");
    return `${day.value} ${time.value}`.trim() || null;
  }
  return { control: element("div", { class: "pair" }, day, time), read, wide: true, hint: "The time is optional." };
}

function category(id, column) {
  const options = column.choices.map((choice) => element("option", { value: choice }, choice));
  if (options.length && options.length <= MOST_LISTED) {
    const control = element("select", { id }, element("option", { value: "" }, "(blank)"), ...options);
    return { control, read: () => control.value || null };
  }
  const { control, read } = line(id, options.length ? { list: `${id}-choices` } : {});
  return { control: element("div", {}, control, element("datalist", { id: `${id}-choices` }, ...options)), read };
}

function tags(id, column) {
  if (!column.choices.length || column.choices.length > MOST_LISTED) {
    return { ...line(id), wide: true, hint: "Put commas between the tags." };
  }
  const boxes = column.choices.map((choice) => element("input", { type: "checkbox", value: choice }));
  const chips = boxes.map((box) => element("label", { class: "chip" }, box, box.value));
  const control = element("div", { id, class: "chips", role: "group", "aria-label": column.name }, ...chips);
  function read() {
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    return chosen.length ? chosen : null;
  }
  return { control, read, wide: true };
}

/** Numbers between commas, semicolons or spaces. A gap is an empty place or "nan". */
function parseNumbers(typed) {
  const words = typed.replace(/^[\s[]+|[\s\],]+$/g, "").split(/\s*[,;]\s*|\s+/);
  return words.map((word) => {
    if (/^(nan|null|)$/i.test(word)) return null;
    if (!PLAIN_NUMBER.test(word)) throw new Error(`“${word.slice(0, 20)}” is not a number.`);
    return Number(word);
  });
}

function vector(id) {
  const { control, read } = text(id);
  const hint = "Put commas or spaces between the numbers.";
  return { control, read: () => read() && parseNumbers(read()), wide: true, hint };
}

/** Typed channels, or else a file. */
function series(id, column, maxBytes) {
  const typed = text(id);
  const picked = file(`${id}-file`, column, maxBytes);
  async function read() {
    const [channels, content] = [typed.read(), await picked.read()];
    if (channels && content) throw new Error("Give either the numbers or a file, not both.");
    return channels
      ? channels
          .split(/\n|\]\s*,/)
          .filter((one) => /\w/.test(one))
          .map(parseNumbers)
      : content;
  }
  const control = element("div", { class: "stack" }, typed.control, picked.control);
  return { control, read, wide: true, hint: "A line of numbers for each channel, or a file." };
}

function asDataUri(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error("The file could not be read. Choose it again."));
    reader.readAsDataURL(blob);
  });
}

/** An element that shows or plays a file, if the column holds media. It hides if the browser cannot read the file. */
function player(sort, address) {
  const tag = { image: "img", audio: "audio", video: "video" }[sort];
  if (!tag) return null;
  const media = element(tag, tag === "img" ? { src: address, alt: "" } : { src: address, controls: "" });
  media.onerror = () => (media.hidden = true);
  return media;
}

function file(id, column, maxBytes) {
  const picker = element("input", { id, type: "file", "aria-label": `${column.name}, file` });
  const remove = element("button", { type: "button", "aria-label": `Remove the file of ${column.name}` }, "Remove");
  const chosen = element("div", { class: "chosen" });
  const control = element(
    "div",
    { class: "drop" },
    picker,
    element("span", { class: "quiet" }, "or drop it here"),
    chosen,
  );
  let address = null;

  function setFiles(files) {
    picker.files = files;
    picker.dispatchEvent(new Event("change", { bubbles: true }));
  }
  picker.onchange = () => {
    URL.revokeObjectURL(address);
    address = picker.files.length ? URL.createObjectURL(picker.files[0]) : null;
    chosen.replaceChildren(...(address ? [player(column.input, address) ?? "", remove] : []));
  };
  remove.onclick = () => {
    setFiles(new DataTransfer().files);
    picker.focus();
  };
  control.ondragover = (event) => {
    event.preventDefault();
    control.classList.add("over");
  };
  control.ondragleave = () => control.classList.remove("over");
  control.ondrop = (event) => {
    event.preventDefault();
    control.classList.remove("over");
    if (event.dataTransfer.files.length && !picker.matches(":disabled")) setFiles(event.dataTransfer.files);
  };

  function read() {
    const [picked] = picker.files;
    const most = (maxBytes * 3) / 4; // base64 takes four bytes for three
    if (picked?.size > most)
      throw new Error(`The file is over this server's limit of ${(most / 2 ** 20).toFixed(1)} MB.`);
    return picked ? asDataUri(picked) : null;
  }
  return { control, read, wide: true, preview: () => chosen.querySelector("img, audio, video") };
}

const BY_SORT = { text, number, date, category, tags, vector, series, image: file, audio: file, video: file, file };
let count = 0;

/** A column's input with its label and a place for its error. `column` is as `GET /form` describes it. */
export function field(column, maxBytes) {
  const id = `field-${count++}`;
  const input = column.input in BY_SORT ? BY_SORT[column.input](id, column, maxBytes) : line(id);
  const problem = element("p", { id: `${id}-problem`, class: "error" });
  const hint = input.hint ?? column.hint;
  const node = element(
    "div",
    { class: input.wide ? "field wide" : "field" },
    element(
      "label",
      { for: id },
      element("bdi", {}, column.name),
      " ",
      element("span", { class: "quiet" }, column.description),
    ),
    input.control,
    hint && element("p", { class: "quiet" }, hint),
    problem,
  );
  const labelled = node.querySelector(`#${id}`);
  labelled.setAttribute("aria-describedby", problem.id);
  function setProblem(message) {
    problem.textContent = message;
    labelled.setAttribute("aria-invalid", Boolean(message));
  }
  return { name: column.name, node, read: input.read, preview: input.preview, setProblem };
}
