// What each of the supervisor's tasks last did.
import { find, make, setText } from "./dom.js";

const STYLES = { running: "done", waiting: "", yielded: "warn", failed: "bad" };
const body = find("task-rows");

/** @type {Map<string, {row: HTMLTableRowElement, changes: number, changedAt?: number}>} */
let rows = new Map();

/** @param {number} ms */
const ago = (ms) => (ms < 100e3 ? `${(ms / 1e3).toFixed(0)} s ago` : `${(ms / 60e3).toFixed(0)} min ago`);

/** @param {Status["tasks"]} tasks */
export function showSupervisor(tasks) {
    const names = Object.keys(tasks);
    find("hint").hidden = names.length > 1;
    if (names.join() !== [...rows.keys()].join()) {
        rows = new Map(names.map((name) => [name, {
            row: make("tr", {}, make("th", {}, name), make("td"), make("td"), make("td")), changes: tasks[name].changes,
        }]));
        body.replaceChildren(...[...rows.values()].map(({ row }) => row));
    }
    for (const [name, shown] of rows) {
        const { state, reason, last, changes, taken_back: takenBack } = tasks[name];
        const [, stateCell, textCell, changesCell] = shown.row.cells;
        if (changes > shown.changes) shown.changedAt = performance.now();
        shown.changes = changes;
        setText(stateCell, state);
        stateCell.className = STYLES[state];
        textCell.title = [reason, last && (reason ? `before that: ${last}` : last)].filter(Boolean).join("; ");
        setText(textCell, textCell.title);
        setText(changesCell, [changes && `${changes} change${changes > 1 ? "s" : ""}`, takenBack && `${takenBack} taken back`,
            shown.changedAt && ago(performance.now() - shown.changedAt)].filter(Boolean).join(", "));
    }
}
