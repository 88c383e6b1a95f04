// Where the actuators lay at the calibration, and where they lie now.
import { View } from "./view.js";

const MOST_ACROSS = 13; // actuators that are drawn
const view = new View("registration");

/** @param {CanvasRenderingContext2D} context @param {number[][]} places @param {number} radius */
function traceDots(context, places, radius) {
    context.beginPath();
    for (const [x, y] of places) {
        context.moveTo(x + radius, y);
        context.arc(x, y, radius, 0, 2 * Math.PI);
    }
}

/** Of a large mirror only some are drawn, and a move is made as much larger unless that hides a turn.
 * @param {Mirror} mirror @param {Registration} registration @returns {Picture} */
function picture({ cells, rows, columns }, { shift, rotation_deg: degrees, magnification }) {
    const stride = Math.ceil(Math.max(rows, columns) / MOST_ACROSS), larger = Math.abs(degrees) * stride < 20 ? stride : 1;
    const [cos, sin] = [Math.cos, Math.sin].map((f) => magnification * f((degrees * Math.PI) / 180));
    const before = cells.map((cell) => [cell % columns, Math.floor(cell / columns)])
        .filter(([x, y]) => x % stride === 0 && y % stride === 0)
        .map(([x, y]) => [x - (columns - 1) / 2, y - (rows - 1) / 2]);
    const now = before.map(([x, y]) => [
        x + larger * (cos * x - sin * y + shift[0] - x), y + larger * (sin * x + cos * y + shift[1] - y)]);
    const half = Math.max(rows, columns) / 2 + stride / 2;
    return {
        area: [-half, -half, 2 * half, 2 * half], unit: "pitches", step: 1, describe: () => "",
        summary: `(${shift.map((each) => each.toFixed(2)).join(", ")}), ${degrees.toFixed(2)}°, × ${magnification.toFixed(3)}` +
            (larger > 1 ? `; moves drawn × ${larger}` : ""),
        draw: (context, zoom) => {
            Object.assign(context, { strokeStyle: "#8f9bad", fillStyle: "#6cb6ff" });
            traceDots(context, before, 1 / zoom);
            before.forEach(([x, y], i) => {
                context.moveTo(x, y);
                context.lineTo(now[i][0], now[i][1]);
            });
            context.stroke();
            traceDots(context, now, Math.max(0.14 * stride, 1.5 / zoom));
            context.fill();
        },
    };
}

/** @param {Mirror[]} mirrors @param {Registration | null} registration */
export function showRegistration(mirrors, registration) {
    const [largest] = [...mirrors].sort((a, b) => b.cells.length - a.cells.length);
    view.show(largest && registration ? picture(largest, registration) : "The task registration measures it");
}
