// Calibration steps and recordings: a form for each task, and a card for each group's latest job.
import { change, fileAddress } from "./api.js";
import { find, format, make, setText } from "./dom.js";
import { linkTo } from "./files.js";

const MOST_LISTED = 12; // of a list in a result

let built = false;
/** The job on each group's card. @type {Map<string, string>} */
const shown = new Map();

/** @param {TaskOption} option */
function makeInput({ name, value, help }) {
    if (value === null) return make("input", { name, type: "checkbox" });
    if (/^[a-z-]+(\|[a-z-]+)+$/.test(value))
        return make("select", { name }, make("option", { value: "" }, "default"),
            ...value.split("|").map((choice) => make("option", {}, choice)));
    const input = make("input", { name, placeholder: value, autocomplete: "off" });
    if (/\bfile\b/i.test(`${value} ${help}`)) input.setAttribute("list", "array-files");
    return input;
}

/** @param {Task} task */
function makeForm({ name, group, help, options }) {
    const rows = options.map((option) => make("label", { className: "option" },
        make("span", {}, option.name), makeInput(option), make("span", { className: "help" }, option.help)));
    const summary = make("summary", {}, name, make("span", { className: "help" }, help));
    const form = make("form", { className: "task", id: `task-${name}` },
        make("details", { open: group === "record" }, summary, ...rows),
        make("button", { ariaLabel: `Run ${name}` }, "Run"));
    form.onsubmit = async (event) => {
        event.preventDefault();
        const given = [...new FormData(form)].filter(([, value]) => value !== "");
        if (await change("start", { task: name, options: Object.fromEntries(given) })) find(group).scrollTo(0, 0);
    };
    return form;
}

/** @param {Task[]} tasks */
export function showTasks(tasks) {
    if (!built) for (const task of tasks.filter(({ name }) => name !== "use")) // each set has a button for that
        find(`${task.group}-tasks`).append(makeForm(task));
    built = true;
}

/** @param {boolean} allowed */
export function allowTasks(allowed) {
    for (const button of /** @type {NodeListOf<HTMLButtonElement>} */ (document.querySelectorAll(".task button")))
        if (button.disabled === allowed) button.disabled = !allowed;
}

/** @param {unknown} value @returns {string} */
function inWords(value) {
    if (typeof value === "number") return format(value);
    if (value === null) return "–";
    if (typeof value !== "object") return String(value);
    const parts = Array.isArray(value) ? value.map(inWords)
        : Object.entries(value || {}).map(([name, part]) => `${name} ${inWords(part)}`);
    const more = parts.length > MOST_LISTED ? `, … (${parts.length} in all)` : "";
    return parts.slice(0, MOST_LISTED).join(", ") + more || "none";
}

/** Its plain members as a table, then each object under its name.
 * @param {object} result @param {string[]} files @returns {HTMLElement[]} */
function tabulate(result, files) {
    const table = make("dl"), sections = [];
    for (const [name, value] of Object.entries(result)) {
        const words = name.replace(/_/g, " ");
        if (value && typeof value === "object" && !Array.isArray(value))
            sections.push(make("h3", {}, words), ...tabulate(value, files));
        else table.append(make("dt", {}, words), make("dd", {}, files.includes(value) ? linkTo(value) : inWords(value)));
    }
    return [table, ...sections];
}

/** @param {string} group @param {Job} job */
function makeCard(group, { serial, task, state, messages, files, result }) {
    const heading = make("div", { className: "heading" }, task);
    if (state === "running") {
        heading.append(make("button", { onclick: () => change("cancel", { group }) }, "Cancel"));
        return [heading, make("progress", { ariaLabel: task }), make("p", { className: "help" })];
    }
    heading.append(make("span", { className: state, ariaLive: "polite" }, state));
    if (state === "cancelling") // not where Cancel was, which a double click would hit
        return [heading, make("p", { className: "help" }, "It is tidying up. Killing it loses what it has not saved."),
            make("button", { onclick: () => change("cancel", { group, force: true }) }, "Kill")];
    const pictures = files.filter((path) => /\.(png|svg)$/.test(path));
    const images = pictures.map((path) => make("a", { href: fileAddress(path), target: "_blank" },
        make("img", { src: `${fileAddress(path)}&job=${serial}`, alt: path })));
    const lines = messages.map((line) => make("p", { className: state === "failed" ? "bad" : "warn" }, line));
    const figures = tabulate(result || {}, files);
    return [heading, make("div", { className: "outcome", tabIndex: 0 }, ...lines, ...images, ...figures)];
}

export function blankJobs() {
    for (const group of shown.keys()) find(`${group}-job`).hidden = true;
}

/** Says whether one has ended since the last call.
 * @param {Record<string, Job>} jobs */
export function showJobs(jobs) {
    let ended = false;
    for (const [group, job] of Object.entries(jobs)) {
        const card = find(`${group}-job`), name = `${job.serial} ${job.task} ${job.state}`;
        if (shown.get(group) !== name) {
            card.replaceChildren(...makeCard(group, job));
            ended = ended || !["running", "cancelling"].includes(job.state);
        }
        shown.set(group, name);
        card.hidden = false;
        const bar = card.querySelector("progress");
        if (bar && job.fraction !== null) bar.value = job.fraction;
        if (bar) setText(card.children[2], [job.stage, ...job.messages.slice(-1)].filter(Boolean).join(": "));
    }
    return ended;
}
