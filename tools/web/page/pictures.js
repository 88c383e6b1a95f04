// The panels that show the latest frame.
import { INFERNO, Raster, VIRIDIS, colouring, extremes } from "./colours.js";
import { field, find, format, make, setText } from "./dom.js";
import { Sensors } from "./sensors.js";
import { View } from "./view.js";

const MARKS = ["", "clipped", "disabled"]; // enum actuator_mark
const mirrorRaster = new Raster(), scienceRaster = new Raster();
const views = Object.fromEntries(["sensor", "slopes", "light", "mirror", "science"].map((id) => [id, new View(id)]));

/** @type {Sensors | undefined} */
let sensors;
/** @type {Mirror[]} */
let mirrors = [];

/** @param {CanvasRenderingContext2D} context @param {Mirror} mirror @param {Values} marks @param {number} zoom */
function crossOut(context, { cells, columns }, marks, zoom) {
    context.lineWidth = Math.max(0.16, 1.2 / zoom);
    cells.forEach((cell, i) => {
        if (!marks[i]) return;
        const [x, y] = [cell % columns, Math.floor(cell / columns)];
        context.strokeStyle = MARKS[marks[i]] === "clipped" ? "#ff3030" : "#fff";
        context.beginPath();
        for (const side of [-0.4, 0.4]) {
            context.moveTo(x - 0.4, y - side);
            context.lineTo(x + 0.4, y + side);
        }
        context.stroke();
    });
}

/** @param {Mirror} mirror @param {Values} allCommands @param {Values} allMarks @returns {Picture} */
function mirrorPicture(mirror, allCommands, allMarks) {
    const { first_actuator: first, cells, rows, columns } = mirror;
    const [command, marks] = [allCommands, allMarks].map((all) => all.subarray(first, first + cells.length));
    const scale = { ...extremes(command), unit: "command", colours: VIRIDIS, stretch: "linear" };
    if (scale.low === scale.high) Object.assign(scale, { low: scale.low - 0.01, high: scale.high + 0.01 });
    const colour = colouring(scale);
    const image = mirrorRaster.paint(columns, rows, (colours) =>
        cells.forEach((cell, i) => (colours[cell] = colour(command[i]))));
    const clipped = cells.filter((_, i) => MARKS[marks[i]] === "clipped").length;
    return {
        area: [-0.5, -0.5, columns, rows], unit: "actuators", scale, step: 1,
        summary: `${cells.length} actuators, ${clipped ? `${clipped} clipped (red ×)` : "none clipped"}`,
        draw: (context, zoom) => {
            context.drawImage(image, -0.5, -0.5);
            crossOut(context, mirror, marks, zoom);
        },
        describe: (x, y) => {
            const i = cells.indexOf(y * columns + x);
            return i < 0 ? "" : `actuator ${i}: ${format(command[i])} ${MARKS[marks[i]]}`;
        },
    };
}

/** @param {Values} values @param {NonNullable<Update["science"]>} size @returns {Picture} */
function sciencePicture(values, { width, height, pixel_mas: pixel }) {
    const scale = { low: 0, high: 1, unit: "of a perfect peak", colours: INFERNO, stretch: "log" };
    const colour = colouring(scale);
    const image = scienceRaster.paint(width, height, (colours) => values.forEach((value, i) => (colours[i] = colour(value))));
    const [column, row] = [width >> 1, height >> 1]; // of the axis
    /** @type {Box} */
    const area = [-(column + 0.5) * pixel, -(row + 0.5) * pixel, width * pixel, height * pixel];
    return {
        area, unit: "mas", scale, step: pixel, summary: "H band, log scale",
        draw: (context) => {
            context.imageSmoothingEnabled = false;
            context.drawImage(image, ...area);
        },
        describe: (x, y) => {
            const value = values[(row + Math.round(y / pixel)) * width + column + Math.round(x / pixel)];
            return `x ${x}, y ${y} mas: ${format(value)}`;
        },
    };
}

/** @param {Setup} setup */
export function setUpPictures(setup) {
    sensors = new Sensors(setup);
    mirrors = setup.mirrors;
    const choice = field("which-mirror"), names = mirrors.map(({ name }) => name || "mirror");
    choice.hidden = mirrors.length < 2;
    if (choice.textContent !== names.join(""))
        choice.replaceChildren(...names.map((name, i) => make("option", { value: String(i) }, name)));
}

/** @param {string} reason */
export function blankPictures(reason) {
    for (const view of Object.values(views)) view.show(reason);
    setText(find("strehl"), "");
}

/** @param {Update} update @param {Status} status */
export function showPictures({ arrays: { pixels, arrows, light, command, marks, science }, science: size }, status) {
    if (!sensors) return;
    const mirror = mirrors[Number(field("which-mirror").value)], boxed = sensors.boxes.length > 0;
    if (pixels) views.sensor.show(sensors.image(pixels, status));
    views.slopes.show(boxed && arrows ? sensors.slopes(arrows) : "No boxes yet: run spots");
    if (light || !boxed) views.light.show(boxed && light ? sensors.light(light) : "No boxes yet");
    views.mirror.show(mirror && command && marks ? mirrorPicture(mirror, command, marks) : "No mirror");
    find("guess").hidden = !mirror || !mirror.guessed;
    const { strehl } = status.readings;
    find("science").hidden = !size && strehl === undefined;
    find("panels").classList.toggle("no-science", find("science").hidden);
    views.science.show(science && size ? sciencePicture(science, size) : "No image yet");
    setText(find("strehl"), typeof strehl === "number" ? `Strehl ${strehl.toFixed(2)}` : "");
}
