// A chart, by Chart.js. Without that library it stays empty, and the page says why.
import { find, furnishPanel } from "./dom.js";

const MOST_DECADES = 7; // with labels
const COLOURS = ["#6cb6ff", "#f0b64a", "#56d38a", "#d2a8ff", "#ff7b72"];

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
export function axis(title, type) {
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

export class Plot {
    /** @param {string} id @param {object} x @param {object} y @param {object} [right] a second y axis */
    constructor(id, x, y, right) {
        const canvas = furnishPanel(id);
        /** @type {import("chart.js").Chart<"line", Point[]> | undefined} */
        this.chart = typeof Chart === "undefined" ? undefined : new Chart(canvas, {
            type: "line",
            data: { datasets: [] },
            options: {
                animation: false, parsing: false, maintainAspectRatio: false,
                scales: { x, y, ...(right && { right: { ...right, position: "right", grid: { display: false } } }) },
                interaction: { mode: "nearest", axis: "x", intersect: false },
                elements: { point: { radius: 0 }, line: { borderWidth: 1.3 } },
                plugins: { legend: { labels: { boxWidth: 8, boxHeight: 1, padding: 5, filter: ({ text }) => Boolean(text) } } },
            },
        });
    }

    /** @param {string} title @param {number} min */
    setX(title, min) {
        const scales = this.chart && this.chart.options.scales;
        if (scales) Object.assign(scales.x || {}, { min, title: axis(title, "linear").title });
    }

    /** @param {Series[]} series @param {string} [yTitle] */
    show(series, yTitle) {
        const { chart } = this;
        if (!chart || (!series.length && !chart.data.datasets.length)) return;
        const scales = /** @type {Record<string, ReturnType<typeof axis>>} */ (chart.options.scales);
        if (yTitle) scales.y.title.text = yTitle;
        // Chart.js knows a series by its object, and would forget that the user has hidden it.
        chart.data.datasets = series.map((each, i) => Object.assign(chart.data.datasets[i] || {},
            { borderColor: COLOURS[i % COLOURS.length], borderDash: [] }, each));
        if (chart.canvas.offsetParent || !series.length) chart.update("none");
    }
}

find("no-charts").hidden = typeof Chart !== "undefined";
if (typeof Chart !== "undefined") {
    Chart.defaults.color = "#8f9bad";
    Chart.defaults.font.size = 10;
}
