// What the supervisor has measured: the figures, their history since the page was opened, and the layers.
import { field, find, format, make, setText } from "./dom.js";
import { Plot, axis } from "./plot.js";

const MOST_POINTS = 2000; // beyond which the older half is thinned
const GAP_S = 5;

/** @param {number | null | undefined} value @param {number} decimals @param {string} unit */
const fixed = (value, decimals, unit = "") => (typeof value === "number" ? value.toFixed(decimals) + unit : "–");

/** From +x towards +y.
 * @param {number[]} wind */
const heading = ([x, y]) => ((Math.atan2(y, x) * 180) / Math.PI + 360) % 360;

/** @param {number[]} wind */
const describeWind = (wind) => `${Math.hypot(...wind).toFixed(1)} m/s to ${heading(wind).toFixed(0)}°`;

/** @type {[string, (sky: Sky) => string][]} */
const FIGURES = [
    ["Strehl, estimated", ({ strehl }) => fixed(strehl, 2)],
    ["Wavefront error", ({ residual_nm: nm }) => fixed(nm, 0, " nm")],
    ["Seeing", ({ seeing_arcsec: seeing }) => fixed(seeing, 2, "″")],
    ["r0", ({ r0_m: r0 }) => fixed(r0 && 100 * r0, 1, " cm")],
    ["Wind", ({ wind_m_s: wind }) => (wind ? describeWind(wind) : "–")],
    ["Optical gain", ({ optical_gain: gain }) => fixed(gain, 2)],
    ["Mirror moved", ({ registration: now }) =>
        now ? `${Math.hypot(...now.shift).toFixed(2)} pitch, ${now.rotation_deg.toFixed(1)}°` : "–"],
    ["Vibrations", ({ vibrations_hz: lines }) =>
        !lines ? "–" : lines.length ? `${lines.map((hz) => format(hz)).join(", ")} Hz` : "none"],
];

/** @typedef {{time: number, sky?: Sky, truth?: number | null}} Moment */
/** A label, how to read it, and whether it goes by the right axis.
 * @typedef {[string, (sky: Sky, moment: Moment) => number | null | undefined, boolean?]} Trace */

const time = () => ({ ...axis("time (s)", "linear"), max: 0 });
/** @param {string} title */
const fromZero = (title) => ({ ...axis(title, "linear"), min: 0, grace: "10%" });
/** @param {string} title @param {number} least */
const aboutZero = (title, least) => ({ ...axis(title, "linear"), suggestedMin: -least, suggestedMax: least });

/** @type {[Plot, Trace[]][]} */
const HISTORIES = [
    [new Plot("quality", time(), { ...axis("Strehl", "linear"), min: 0, suggestedMax: 1 }), [
        ["estimated", (sky) => sky.strehl],
        ["the simulator's", (_, { truth }) => truth],
        ["optical gain", (sky) => sky.optical_gain]]],
    [new Plot("seeing", time(), fromZero("arcsec at 500 nm")), [["seeing", (sky) => sky.seeing_arcsec]]],
    [new Plot("wind", time(), aboutZero("m/s", 1)), [
        ["along x", ({ wind_m_s: wind }) => wind && wind[0]],
        ["along y", ({ wind_m_s: wind }) => wind && wind[1]]]],
    [new Plot("drift", time(), aboutZero("shift (pitches)", 0.1), aboutZero("rotation (°)", 1)), [
        ["x", ({ registration: now }) => now && now.shift[0]],
        ["y", ({ registration: now }) => now && now.shift[1]],
        ["rotation", ({ registration: now }) => now && now.rotation_deg, true]]],
];
const heights = { ...axis("height (km)", "linear"), min: -1, suggestedMax: 12, grace: 1 };
const profile = new Plot("profile", fromZero("part of the turbulence"), heights);
const winds = find("profile").appendChild(make("p", { className: "readout" }));

const cells = FIGURES.map(([label]) => {
    const value = make("dd", {}, "–");
    find("figures").append(make("div", {}, make("dt", {}, label), value));
    return value;
});

/** @type {Moment[]} */
let history = [];

/** @param {Status} status */
export function noteSky({ sky, readings }) {
    const now = performance.now() / 1000, last = history[history.length - 1];
    if (last && now - last.time > GAP_S) history.push({ time: now });
    history.push({ time: now, sky, truth: readings.strehl });
    if (history.length > MOST_POINTS)
        history = history.filter((moment, i) => i > MOST_POINTS / 2 || i % 2 === 0 || !moment.sky);
    FIGURES.forEach(([, read], i) => setText(cells[i], read(sky)));
}

function showHistories() {
    const now = performance.now() / 1000;
    const span = Number(field("span").value) || Math.max(now - history[0].time, 20);
    const [unit, seconds] = span > 7200 ? ["h", 3600] : span > 180 ? ["min", 60] : ["s", 1];
    const shown = history.filter((moment) => moment.time > now - span);
    for (const [plot, traces] of HISTORIES) {
        plot.setX(`time (${unit})`, -span / seconds);
        plot.show(traces.map(([label, read, right]) => {
            const data = shown.map((moment) => {
                const y = moment.sky && read(moment.sky, moment);
                return { x: (moment.time - now) / seconds, y: typeof y === "number" ? y : NaN };
            });
            return { label: data.some(({ y }) => !isNaN(y)) ? label : "", data, yAxisID: right ? "right" : "y" };
        }));
    }
}

/** @param {Sky["layers"]} layers */
function showProfile(layers) {
    const rows = [...(layers || [])].sort((a, b) => a[0] - b[0]);
    const data = rows.flatMap(([metres, fraction]) => [0, fraction, NaN].map((x) => ({ x, y: metres / 1000 })));
    profile.show(rows.length ? [{ label: "", data, indexAxis: "y", borderWidth: 7 }] : []);
    const blown = rows.filter((row) => row[1] > 0 && typeof row[2] === "number");
    setText(winds, !layers ? "The task profile measures it, from several stars"
        : blown.map((row) => `${format(row[0] / 1000)} km: ${describeWind(row.slice(2))}`).join("; "));
    winds.title = winds.textContent || "";
}

/** @param {Sky} sky */
export function showSky(sky) {
    showHistories();
    showProfile(sky.layers);
}

/** The history stays, with a gap. */
export function blankSky() {
    const last = history[history.length - 1];
    if (last && last.sky) history.push({ time: last.time });
    for (const cell of cells) setText(cell, "–");
    for (const [plot] of HISTORIES) plot.show([]);
    showProfile(null);
}
