// A control for each live key, made from the service's table of keys.
import { change } from "./api.js";
import { field, find, make } from "./dom.js";

const KNOBS = ["control.gain", "control.leak", "supervisor.tasks"];

/** @type {Map<string, Key>} */
let keys = new Map();
let table = ""; // the keys without their values
let folder = ""; // of the calibrations, with its last slash
/** @type {{name: string, input: HTMLInputElement | HTMLSelectElement}[]} */
let controls = [];

/** @param {Key} key */
function explain({ help, min, max, type, default: fallback }) {
    const range = min !== null && max !== null ? ` (${min} to ${max})` : "";
    const empty = type === "switch" || type === "choice" ? "" : `; empty for ${fallback || "none"}`;
    return help + (isFile(type) ? ". A file in the calibration folder" : range) + empty;
}

/** @param {string} type */
const isFile = (type) => type === "array" || type === "path";

/** A file in the calibration folder is named as it would be typed.
 * @param {Key["value"]} value */
function inWords(value) {
    const text = value === null ? "" : String(value);
    return text.startsWith(folder) ? text.slice(folder.length) : text;
}

/** @param {(typeof controls)[0]} control */
function showValue({ name, input }) {
    const key = keys.get(name), value = key ? key.value : null;
    if (input.classList.contains("edited")) return;
    if (input.type === "checkbox") Object.assign(input, { checked: value === true });
    else if (input.value !== inWords(value)) input.value = inWords(value);
}

/** Typing is not applied until Enter, and leaving the field takes it back.
 * @param {Key} key */
function makeInput({ key: name, type, choices }) {
    const input = type === "choice"
        ? make("select", {}, ...(choices || []).map((choice) => make("option", {}, choice)))
        : make("input", { type: type === "switch" ? "checkbox" : "text", autocomplete: "off", spellcheck: false });
    const control = { name, input };
    const revert = () => {
        input.classList.remove("edited");
        showValue(control);
    };
    const apply = async () => {
        const value = input instanceof HTMLInputElement && type === "switch" ? input.checked : input.value;
        if (await change("set", { key: name, value })) input.classList.remove("edited");
        else revert();
    };
    if (isFile(type)) input.setAttribute("list", "array-files");
    if (input.type === "text") {
        input.oninput = () => input.classList.add("edited");
        input.onblur = revert;
        input.onkeydown = ({ key }) => {
            if (key === "Enter" && input.classList.contains("edited")) apply();
            if (key === "Escape") revert();
        };
    } else {
        input.onchange = apply;
    }
    controls.push(control);
    return input;
}

/** @param {Key} key @param {string} place */
function makeRow(key, place) {
    const input = Object.assign(makeInput(key), { id: `${place}-${key.key}` });
    const label = make("label", { htmlFor: input.id }, key.key.slice(key.key.lastIndexOf(".") + 1));
    if (key.unit) label.append(" ", make("small", {}, key.unit));
    const row = make("div", { className: "key", title: `${key.key}: ${explain(key)}` }, label, input);
    row.classList.toggle("file", isFile(key.type));
    if (place === "key") row.append(make("p", { className: "help" }, explain(key)));
    return row;
}

/** @param {Key[]} live */
function build(live) {
    controls = [];
    /** @type {Map<string, HTMLElement>} */
    const sections = new Map();
    for (const key of live) {
        const name = key.key.slice(0, key.key.lastIndexOf("."));
        const section = sections.get(name) || make("section", {}, make("h3", {}, `[${name}]`));
        sections.set(name, section);
        section.append(makeRow(key, "key"));
    }
    find("key-list").replaceChildren(...sections.values());
    find("knobs").replaceChildren(...live.filter(({ key }) => KNOBS.includes(key)).map((key) => makeRow(key, "knob")));
    filter();
}

function filter() {
    const wanted = field("key-filter").value.toLowerCase();
    for (const section of find("key-list").getElementsByTagName("section")) {
        const rows = [...section.getElementsByTagName("div")];
        for (const row of rows) row.hidden = !row.title.toLowerCase().includes(wanted);
        section.hidden = rows.every((row) => row.hidden);
    }
}
find("key-filter").oninput = filter;

find("new-offset").onsubmit = async (event) => {
    event.preventDefault();
    const [name, file] = [field("offset-name"), field("offset-file")];
    if (await change("set", { key: `offset.${name.value}`, value: file.value })) name.value = file.value = "";
};

/** @param {Key[]} all @param {string} calibrationFolder */
export function showKeys(all, calibrationFolder) {
    folder = calibrationFolder;
    const live = all.filter((key) => key.live && key.applies && !key.key.includes("<"));
    keys = new Map(live.map((key) => [key.key, key]));
    const shape = JSON.stringify(live.map((key) => ({ ...key, value: null })));
    if (shape !== table) build(live);
    table = shape;
    controls.forEach(showValue);
}

/** @param {boolean} allowed */
export function allowKeys(allowed) {
    for (const { input } of controls) if (input.disabled === allowed) input.disabled = !allowed;
}

export function blankKeys() {
    keys = new Map();
    controls.forEach(showValue);
    allowKeys(false);
}
