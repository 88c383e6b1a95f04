// The four charts of the loop.
import { field, find, format, setText } from "./dom.js";
import { Plot, axis } from "./plot.js";

const HISTORY_S = 30;
const SMOOTHING = 0.35; // the weight of a new spectrum
/** @type {[Percentile, string][]} */
const PERCENTILES = [["p50", "p50"], ["p99", "p99"], ["p999", "p99.9"], ["max", "max"]];

/** @typedef {import("./plot.js").Series} Series */

const plots = {
    residual: new Plot("residual", { ...axis("time (s)", "linear"), min: -HISTORY_S, max: 0 },
        { ...axis("slope rms (px)", "linear"), min: 0 }),
    modes: new Plot("modes", axis("mode (number)", "linear"), axis("rms", "logarithmic")),
    spectrum: new Plot("spectrum", axis("frequency (Hz)", "logarithmic"), axis("power", "logarithmic")),
    latency: new Plot("latency", axis("last pixel to mirror (µs)", "logarithmic"),
        { ...axis("frames", "logarithmic"), min: 0.5 }),
};

/** @type {{time: number, residuals: number[]}[]} */
let history = [];
/** @type {{name: string, powers: number[][]}} */
let average = { name: "", powers: [] };

export function blankCharts() {
    history = [];
    average.name = "";
    find("basis").hidden = true;
    for (const plot of Object.values(plots)) plot.show([]);
}

/** @param {Frame} frame */
export function noteResidual({ residuals }) {
    const time = performance.now() / 1000;
    const last = history[history.length - 1];
    if (last && time - last.time > 2) history.push({ time, residuals: residuals.map(() => NaN) }); // a gap
    history.push({ time, residuals });
    history = history.filter((point) => point.time > time - HISTORY_S);
}

/** @param {Sensor[]} sensors */
export function showResidual(sensors) {
    const now = performance.now() / 1000;
    plots.residual.show(sensors.map(({ name }, i) => ({
        label: name || "all slopes",
        data: history.map(({ time, residuals }) => ({ x: time - now, y: residuals[i] })),
    })), `slope rms (${[...new Set(sensors.map(({ unit }) => unit))].join(", ") || "px"})`);
}

/** @param {NonNullable<Update["latency"]>} histogram @param {Status} status */
export function showLatency({ edges_us: edges, counts }, { latency_us: latency }) {
    const top = 2 * Math.max(1, ...counts);
    const outline = counts.flatMap((count, i) => [edges[i], edges[i + 1]].map((x) => ({ x, y: count || 0.1 })));
    /** @type {Series[]} */
    const marks = PERCENTILES.map(([name, label]) => ({
        label, borderDash: [3, 2], data: [{ x: latency[name], y: 0.5 }, { x: latency[name], y: top }],
    }));
    plots.latency.show(counts.length && latency.max > 0
        ? [{ label: "frames", data: outline, fill: "start", backgroundColor: "#6cb6ff40" }, ...marks] : []);
}

/** A log axis has no place for 0.
 * @param {number} x @param {number} y */
const positive = (x, y) => ({ x, y: y > 0 ? y : NaN });

/** @param {number[]} lines in Hz @param {number[]} powers @returns {Series[]} */
function markLines(lines, powers) {
    const ends = [Math.min(...powers), Math.max(...powers)];
    return !lines.length || !powers.length ? [] : [{
        label: `${lines.map((hz) => format(hz)).join(", ")} Hz rejected`, borderColor: "#ff7b72", borderDash: [3, 2],
        data: [...lines].sort((a, b) => a - b).flatMap((x) => [...ends, NaN].map((y) => ({ x, y }))),
    }];
}

/** @param {Spectra} spectra @param {Status} status */
export function showSpectra({ basis, unit, note, mode, step_hz: step, series }, { state, sky }) {
    Object.assign(find("basis"), { hidden: false, title: note });
    setText(find("basis"), basis);
    if (series.length) field("mode").max = String(series[0].rms.length - 1);
    const name = [state, basis, mode, series.map(({ power }) => power.length)].join();
    const before = average.name === name ? average.powers : series.map(({ power }) => power);
    const powers = series.map(({ power }, i) => power.map((value, j) => SMOOTHING * value + (1 - SMOOTHING) * before[i][j]));
    average = { name, powers };
    plots.modes.show(series.map(({ name: label, rms }) => ({ label, data: rms.map((y, x) => positive(x, y)) })), `rms (${unit})`);
    const curves = series.map(({ name: label }, i) => ({
        label, data: powers[i].map((y, j) => positive((j + 1) * step, y)),
    }));
    const marks = markLines(sky.vibrations_hz || [], powers.flat().filter((power) => power > 0));
    plots.spectrum.show([...curves, ...marks], `power (${unit}²/Hz)`);
    find("spectrum").title = series.length ? `Resolution ${format(step)} Hz` : note;
}
