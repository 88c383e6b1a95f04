// The state, its buttons, and the counters.
import { change } from "./api.js";
import { field, find, format, make, setText } from "./dom.js";

const RISING_MS = 3000; // for which a counter of losses stays lit

/** The state that each button leads to. */
const BUTTONS = { open: "open", close: "closed", hold: "hold", park: "parked", reset: "" };

/** @type {Record<string, string>} */
const MEANINGS = {
    idle: "Frames flow; the mirror is not driven",
    open: "The mirror has its flat and offsets",
    closed: "The loop is correcting",
    hold: "The mirror keeps its last correction",
    parked: "The mirror has its safe shape",
};

/** @param {number | undefined} value @param {string} unit */
const withUnit = (value, unit) => (value === undefined ? "–" : `${format(value)} ${unit}`);

/** A label, and its text or, for a count that should not rise, its number.
 * @type {[string, (status: Status, update: Update, shown: number) => string | number][]} */
const COUNTERS = [
    ["Frame rate", (_, { rate_hz: rate }) => withUnit(rate, "Hz")],
    ["Frames", ({ frames }) => frames.toLocaleString("en")],
    ["Lost", (status) => status.frames_lost],
    ["Skipped", (status) => status.frames_skipped],
    ["Clipped", (status) => status.commands_clipped],
    ["Trips", (status) => status.trips],
    ["Latency p50", ({ latency_us: latency }) => withUnit(latency.p50, "µs")],
    ["p99", ({ latency_us: latency }) => withUnit(latency.p99, "µs")],
    ["p99.9", ({ latency_us: latency }) => withUnit(latency.p999, "µs")],
    ["max", ({ latency_us: latency }) => withUnit(latency.max, "µs")],
    ["Engine, law", ({ engine, law }) => `${engine}, ${law}`],
    ["Updates", (_, __, shown) => `${shown} /s`],
];

const cells = COUNTERS.map(([label]) => {
    const value = make("dd");
    find("counters").append(make("div", {}, make("dt", {}, label), value));
    return { value, count: Infinity, rose: -Infinity };
});

for (const command of Object.keys(BUTTONS)) find(command).onclick = () => change("state", { command });

/** @param {string} state @param {string} heading @param {string} reason */
function showBanner(state, heading, reason) {
    if (document.body.dataset.state !== state) document.body.dataset.state = state;
    setText(find("state"), heading);
    setText(find("reason"), reason);
    if (!document.title.startsWith(heading.toUpperCase())) document.title = `${heading.toUpperCase()} – aortc`;
}

/** @param {string} state @param {boolean} allowed */
function showButtons(state, allowed) {
    for (const [command, leadsTo] of Object.entries(BUTTONS)) {
        field(command).disabled = !allowed || (command !== "park" && (state === "fault") !== (command === "reset"));
        if (leadsTo) find(command).ariaPressed = String(leadsTo === state);
    }
}

/** Park stays within reach, since a service that is slow to report may still obey.
 * @param {string} heading @param {string} reason */
export function showOffline(heading, reason) {
    showBanner("offline", heading, reason);
    showButtons("offline", false);
    find("warnings").hidden = true;
    field("park").disabled = false;
    for (const cell of cells) {
        Object.assign(cell, { count: Infinity, rose: -Infinity });
        Object.assign(cell.value, { textContent: "–", className: "" });
    }
}

/** @param {Update} update @param {Status} status */
export function showState({ frame }, { state, fault, held, in_doubt: inDoubt, poked, warnings, cameras }) {
    const problems = cameras.flatMap(({ name, notes }) => (notes.problem ? `${name || "Camera"}: ${notes.problem}` : []));
    const notice = [...problems, ...warnings].join(". ");
    setText(find("warnings"), notice);
    find("warnings").hidden = !notice;
    const silence = !frame ? "No frame has come from the camera"
        : frame.stale && `No frame for ${frame.age_s.toFixed(0)} s`;
    const pattern = poked && ["open", "closed", "hold"].includes(state) && "A client has a pattern on the mirror";
    const doubt = inDoubt && "The loop may have diverged, and is being checked";
    showBanner(state, state, [fault || held || doubt, silence, pattern].filter(Boolean).join(". ") || MEANINGS[state]);
    showButtons(state, true);
}

/** @param {Update} update @param {Status} status @param {number} shown updates in the last second */
export function showCounters(update, status, shown) {
    cells.forEach((cell, i) => {
        const value = COUNTERS[i][1](status, update, shown);
        setText(cell.value, value.toLocaleString("en"));
        if (typeof value !== "number") return;
        if (value > cell.count) cell.rose = performance.now();
        cell.count = value;
        cell.value.classList.toggle("warn", performance.now() - cell.rose < RISING_MS);
    });
}
