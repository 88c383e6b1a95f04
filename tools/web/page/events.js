// The service's log of events, newest first.
import { getJson } from "./api.js";
import { find, make } from "./dom.js";

const MOST_SHOWN = 300;
const STYLES = { info: "", warning: "warn", error: "bad" };
const list = find("event-list");
let newest = 0;

/** @param {LoggedEvent} event */
function describe({ time, level, kind, by, text }) {
    const date = new Date(time * 1e3).toISOString();
    return make("li", {}, make("div", { className: STYLES[level] }, text),
        make("div", { className: "help", title: date }, [`${date.slice(11, 19)} UTC`, kind, by].filter(Boolean).join(" · ")));
}

/** They stay when the service goes, since they may say why.
 * @param {Status} status */
export async function showEvents({ events }) {
    const last = events[events.length - 1];
    if (!last || last.time <= newest) return;
    /** @type {LoggedEvent[]} */
    const all = events[0].time <= newest || events[0].number === 1 ? events : (await getJson("api/events")).events;
    list.prepend(...all.filter(({ time }) => time > newest).slice(-MOST_SHOWN).reverse().map(describe));
    newest = all[all.length - 1].time;
    for (const old of [...list.children].slice(MOST_SHOWN)) old.remove();
}
