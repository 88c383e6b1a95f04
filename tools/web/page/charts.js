// The four charts, by Chart.js. Without that library they stay empty, and the page says why.
import { field, find, format, furnishPanel, setText } from "./dom.js";

const HISTORY_S = 30;
const MOST_DECADES = 7; // with labels
const SMOOTHING = 0.35; // the weight of a new spectrum
const COLOURS = ["#6cb6ff", "#f0b64a", "#56d38a", "#d2a8ff", "#ff7b72"];
/** @type {[Percentile, string][]} */
const PERCENTILES = [["p50", "p50"], ["p99", "p99"], ["p999", "p99.9"], ["max", "max"]];

/** @typedef {{x: number, y: number}} Point */
/** @typedef {import("chart.js").ChartDataset<"line", Point[]>} Series */

/** Whether a log axis that spans this ratio has room for a label at this value.
 * @param {number} value @param {number} ratio */
function isLabelled(value, ratio) {
    const [lead, exponent] = value.toExponential(3).split("e").map(Number);
    if (ratio <= 30) return [1, 2, 5].includes(lead);
    return lead === 1 && exponent % Math.ceil(Math.log10(ratio) / MOST_DECADES) === 0;
}

/** @param {string} title @param {"linear" | "logarithmic"} type */
function axis(title, type) {
    /** @param {string | number} value @param {number} _ @param {{value: number}[]} all */
    const label = (value, _, all) => {
        if (type === "logarithmic" && !isLabelled(Number(value), all[all.length - 1].value / all[0].value)) return null;
        const small = value && Math.abs(Number(value)) < 0.001;
        return small ? Number(value).toExponential(0) : String(Number(Number(value).toPrecision(6)));
    };
    return {
        type, title: { display: true, text: title, padding: 0 },
        ticks: { callback: label, maxRotation: 0, includeBounds: false, maxTicksLimit: type === "linear" ? 6 : 50 },
        grid: { color: "#222b38", tickLength: 3 },
    };
}

class Plot {
    /** @param {string} id @param {object} x @param {object} y */
    constructor(id, x, y) {
        const canvas = furnishPanel(id);
        /** @type {import("chart.js").Chart<"line", Point[]> | undefined} */
        this.chart = typeof Chart === "undefined" ? undefined : new Chart(canvas, {
            type: "line",
            data: { datasets: [] },
            options: {
                animation: false, parsing: false, maintainAspectRatio: false, scales: { x, y },
                interaction: { mode: "nearest", axis: "x", intersect: false },
                elements: { point: { radius: 0 }, line: { borderWidth: 1.3 } },
                plugins: { legend: { labels: { boxWidth: 8, boxHeight: 1, padding: 5 } } },
            },
        });
    }

    /** @param {Series[]} series @param {string} [yTitle] */
    show(series, yTitle) {
        const { chart } = this;
        if (!chart || (!series.length && !chart.data.datasets.length)) return;
        const scales = /** @type {Record<string, ReturnType<typeof axis>>} */ (chart.options.scales);
        if (yTitle) scales.y.title.text = yTitle;
        // Chart.js knows a series by its object, and would forget that the user has hidden it.
        chart.data.datasets = series.map((each, i) =>
            Object.assign(chart.data.datasets[i] || { borderColor: COLOURS[i % COLOURS.length] }, each));
        chart.update("none");
    }
}

find("no-charts").hidden = typeof Chart !== "undefined";
if (typeof Chart !== "undefined") {
    Chart.defaults.color = "#8f9bad";
    Chart.defaults.font.size = 10;
}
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

/** @param {Spectra} spectra @param {string} state */
export function showSpectra({ basis, unit, note, mode, step_hz: step, series }, state) {
    Object.assign(find("basis"), { hidden: false, title: note });
    setText(find("basis"), basis);
    if (series.length) field("mode").max = String(series[0].rms.length - 1);
    const name = [state, basis, mode, series.map(({ power }) => power.length)].join();
    const before = average.name === name ? average.powers : series.map(({ power }) => power);
    const powers = series.map(({ power }, i) => power.map((value, j) => SMOOTHING * value + (1 - SMOOTHING) * before[i][j]));
    average = { name, powers };
    plots.modes.show(series.map(({ name: label, rms }) => ({ label, data: rms.map((y, x) => positive(x, y)) })), `rms (${unit})`);
    plots.spectrum.show(series.map(({ name: label }, i) => ({
        label, data: powers[i].map((y, j) => positive((j + 1) * step, y)),
    })), `power (${unit}²/Hz)`);
    find("spectrum").title = series.length ? `Resolution ${format(step)} Hz` : note;
}
