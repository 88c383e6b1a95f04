// The three pictures of the sensors, all in the joined frame's pixels, whose centres are integers.
import { ALARM, Raster, VIRIDIS, colouring, extremes } from "./colours.js";
import { field, format } from "./dom.js";

const ZOOM_FOR_VALUES = 34;
const TOPS = new Map([["Uint8Array", 255], ["Uint16Array", 65535], ["Int16Array", 32767]]);

/** The top of 10 to 16 bits, at either end of a 16-bit word, if several pixels have it and none passes it.
 * @param {Values[]} rows */
function fullScale(rows) {
    const high = Math.max(...rows.map((row) => extremes(row).high));
    const isTop = [10, 11, 12, 13, 14, 15, 16].some((bits) => high === 2 ** bits - 1 || high === 65536 - 2 ** (16 - bits));
    return isTop && rows.flatMap((row) => [...row.filter((value) => value === high)]).length > 1 ? high : Infinity;
}
const pixelRaster = new Raster(), lightRaster = new Raster();

/** @param {Box} box @param {number} x @param {number} y */
const holds = ([left, top, width, height], x, y) => x >= left && y >= top && x < left + width && y < top + height;

/** @param {Box[]} boxes @returns {Box} */
function surround(boxes) {
    const [xs, ys] = [0, 1].map((axis) =>
        extremes(Float32Array.from(boxes.flatMap((box) => [box[axis], box[axis] + box[axis + 2]]))));
    return [xs.low - 0.5, ys.low - 0.5, xs.high - xs.low, ys.high - ys.low];
}

/** @param {CanvasRenderingContext2D} context @param {Values} pixels @param {number} width
 * @param {Scale} scale @param {Box} visible @param {number} zoom */
function writeValues(context, pixels, width, scale, [left, top, across, down], zoom) {
    const colour = colouring(scale);
    context.scale(1 / zoom, 1 / zoom);
    context.textAlign = "center";
    for (let y = Math.round(top); y < top + down + 0.5; y++)
        for (let x = Math.round(left); x < left + across + 0.5; x++) {
            const value = pixels[y * width + x];
            const green = (colour(value) >> 8) & 255;
            context.fillStyle = green > 160 ? "#000" : "#fff";
            context.fillText(format(value), x * zoom, y * zoom, zoom - 2);
        }
    context.scale(zoom, zoom);
}

export class Sensors {
    /** @param {Setup} setup */
    constructor({ cameras, sensors }) {
        this.cameras = cameras;
        this.sensors = sensors;
        this.boxes = sensors.flatMap((sensor) => sensor.boxes);
        this.area = surround(this.boxes);
        this.step = this.boxes.length ? this.boxes[0][2] : 1;
        this.outlines = this.outline();
        // A pyramid has one arrow for each four pixels, shown in its first pupil.
        this.arrows = sensors.flatMap((sensor) => sensor.boxes.slice(0, sensor.boxes.length / sensor.pupils)
            .map((box, index) => ({ sensor, box, index })));
        this.arrowArea = surround(this.arrows.map(({ box }) => box));
    }

    /** Each box of a Shack-Hartmann, and the rims of a pyramid's pupils. */
    outline() {
        const path = new Path2D();
        for (const { boxes, pupils } of this.sensors) {
            const taken = new Set(pupils > 1 ? boxes.map(([x, y]) => `${x},${y}`) : []);
            for (const [x, y, width, height] of boxes) {
                const [left, top, right, bottom] = [x - 0.5, y - 0.5, x + width - 0.5, y + height - 0.5];
                for (const [dx, dy] of [[-1, 0], [1, 0], [0, -1], [0, 1]]) {
                    if (taken.has(`${x + dx},${y + dy}`)) continue;
                    path.moveTo(dx > 0 ? right : left, dy > 0 ? bottom : top);
                    path.lineTo(dx < 0 ? left : right, dy < 0 ? top : bottom);
                }
            }
        }
        return path;
    }

    /** Of the cameras' own pixels, since the joined frame is padded with zeros.
     * @param {Values} pixels @param {number} width */
    range(pixels, width) {
        const rows = this.cameras.flatMap(({ area: [left, top, across, down] }) => Array.from({ length: down }, (_, y) =>
            extremes(pixels.subarray((top + y) * width + left, (top + y) * width + left + across))));
        return extremes(Float32Array.from(rows.flatMap(({ low, high }) => [low, high])));
    }

    /** Paints the saturated pixels, and counts them.
     * @param {Values} pixels @param {number} width @param {Uint32Array} colours */
    markSaturated(pixels, width, colours) {
        let count = 0;
        for (const { area: [left, top, across, down], saturation } of this.cameras) {
            const rows = Array.from({ length: down }, (_, y) => pixels.subarray((top + y) * width + left).subarray(0, across));
            const level = Math.min(saturation || fullScale(rows), TOPS.get(pixels.constructor.name) || Infinity);
            for (let y = top; y < top + down; y++)
                for (let i = y * width + left; i < y * width + left + across; i++)
                    if (pixels[i] >= level) {
                        colours[i] = ALARM;
                        count++;
                    }
        }
        return count;
    }

    /** @param {Values} pixels @param {Status} status @returns {Picture} */
    image(pixels, { width, height }) {
        const scale = { ...this.range(pixels, width), unit: "raw counts", colours: VIRIDIS, stretch: field("stretch").value };
        const colour = colouring(scale);
        let saturated = 0;
        const image = pixelRaster.paint(width, height, (colours) => {
            for (let i = 0; i < pixels.length; i++) colours[i] = colour(pixels[i]);
            saturated = this.markSaturated(pixels, width, colours);
        });
        return {
            area: [-0.5, -0.5, width, height], unit: "px", scale, step: 1,
            summary: `${width} × ${height} px, from ${format(scale.low)} to ${format(scale.high)} counts; ` +
                (saturated ? `${saturated} saturated, in red` : "none saturated"),
            draw: (context, zoom, visible) => {
                context.drawImage(image, -0.5, -0.5);
                context.strokeStyle = `rgba(255, 255, 255, ${Math.min(0.15 + zoom * Math.max(this.step, 8) / 250, 0.5)})`;
                if (field("show-boxes").checked) context.stroke(this.outlines);
                if (zoom >= ZOOM_FOR_VALUES) writeValues(context, pixels, width, scale, visible, zoom);
            },
            describe: (x, y) => {
                const box = this.boxes.findIndex((each) => holds(each, x, y));
                return `x ${x}, y ${y}: ${format(pixels[y * width + x], 5)} counts${box < 0 ? "" : `, in box ${box}`}`;
            },
        };
    }

    /** @param {Values} vectors the x and y of each arrow @returns {Picture} */
    slopes(vectors) {
        const perBox = Number(field("arrow").value);
        const units = [...new Set(this.sensors.map(({ unit }) => unit))].join(" or ");
        return {
            area: this.arrowArea, unit: "px", step: this.step,
            summary: `An arrow one box long is ${perBox} ${units}`,
            draw: (context, zoom) => {
                context.beginPath();
                this.arrows.forEach(({ box: [left, top, width, height] }, i) => {
                    const [x, y] = [left + (width - 1) / 2, top + (height - 1) / 2];
                    const [dx, dy] = [(vectors[2 * i] * width) / perBox, (vectors[2 * i + 1] * width) / perBox];
                    const length = Math.hypot(dx, dy) * zoom;
                    context.moveTo(x - 0.5 / zoom, y); // so that a slope of 0 is a dot
                    context.lineTo(x + dx + 0.5 / zoom, y + dy);
                    if (length < 5) return;
                    const head = Math.min(0.35, 6 / length);
                    context.moveTo(x + dx - head * (dx + dy / 2), y + dy - head * (dy - dx / 2));
                    context.lineTo(x + dx, y + dy);
                    context.lineTo(x + dx - head * (dx - dy / 2), y + dy - head * (dy + dx / 2));
                });
                context.strokeStyle = "#8fd0ff";
                context.stroke();
            },
            describe: (x, y) => {
                const i = this.arrows.findIndex(({ box }) => holds(box, x, y));
                if (i < 0) return "";
                const { sensor, index } = this.arrows[i];
                return `${sensor.name} box ${index}: x ${format(vectors[2 * i])}, y ${format(vectors[2 * i + 1])} ${sensor.unit}`;
            },
        };
    }

    /** @param {Values} light of each box @returns {Picture} */
    light(light) {
        const { low, high } = extremes(light);
        const scale = { low: 0, high, unit: "counts", colours: VIRIDIS, stretch: "linear" };
        const colour = colouring(scale);
        const [left, top, across, down] = this.area;
        const image = lightRaster.paint(across, down, (colours) =>
            this.boxes.forEach(([x, y, width, height], i) => {
                const first = (y - top - 0.5) * across + x - left - 0.5, shade = colour(light[i]);
                for (let row = 0; row < height; row++) colours.fill(shade, first + row * across, first + row * across + width);
            }));
        return {
            area: this.area, unit: "px", scale, step: this.step,
            summary: `${light.length} boxes, from ${format(low)} to ${format(high)} counts`,
            draw: (context) => context.drawImage(image, left, top),
            describe: (x, y) => {
                const i = this.boxes.findIndex((box) => holds(box, x, y));
                return i < 0 ? "" : `box ${i}: ${format(light[i])} counts`;
            },
        };
    }
}
