// Colour maps, and images painted with them. A colour is four bytes, as in an ImageData.

export const LEVELS = 256;

/** @param {string} anchors evenly spaced colours, in hexadecimal */
function interpolate(anchors) {
    const stops = anchors.split(" ").map((hex) => parseInt(hex, 16));
    const bytes = new Uint8ClampedArray(4 * LEVELS).fill(255);
    for (let level = 0; level < LEVELS; level++) {
        const place = (level / (LEVELS - 1)) * (stops.length - 1);
        const below = Math.min(Math.floor(place), stops.length - 2);
        [16, 8, 0].forEach((shift, channel) => {
            const [from, to] = [stops[below], stops[below + 1]].map((stop) => (stop >> shift) & 255);
            bytes[4 * level + channel] = from + (to - from) * (place - below);
        });
    }
    return new Uint32Array(bytes.buffer);
}

// Two perceptually even maps by Smith, van der Walt and Firing (CC0), sampled at 17 points.
export const VIRIDIS = interpolate("440154 48186a 472d7b 424086 3b528b 33638d 2c728e 26828e 21918c " +
    "1fa088 28ae80 3fbc73 5ec962 84d44b addc30 d8e219 fde725");
export const INFERNO = interpolate("000004 0b0724 210c4a 3d0965 57106e 71196e 8a226a a32c61 bc3754 " +
    "d24644 e45a31 f1731d f98e09 fcac11 f9cb35 f2ea69 fcffa4");
export const ALARM = interpolate("ff3030 ff3030")[0]; // far from all of viridis

const LOG_RANGE = 1000;

/** From a part of the range to a part of the map, and back.
 * @type {Record<string, Record<"forward" | "back", (part: number) => number>>} */
const STRETCHES = {
    linear: { forward: (part) => part, back: (part) => part },
    root: { forward: Math.sqrt, back: (part) => part * part },
    log: {
        forward: (part) => Math.log1p(LOG_RANGE * part) / Math.log1p(LOG_RANGE),
        back: (part) => Math.expm1(part * Math.log1p(LOG_RANGE)) / LOG_RANGE,
    },
};

/** 0, which is transparent, for a value that is not a number.
 * @param {Scale} scale @returns {(value: number) => number} */
export function colouring({ low, high, colours, stretch }) {
    const { forward } = STRETCHES[stretch];
    const span = high - low || 1;
    return (value) => colours[Math.round((LEVELS - 1) * forward(Math.min(Math.max((value - low) / span, 0), 1)))] || 0;
}

/** The value at a part of the colour bar.
 * @param {Scale} scale @param {number} part */
export function valueAt({ low, high, stretch }, part) {
    return low + (high - low) * STRETCHES[stretch].back(part);
}

/** Of the finite values.
 * @param {Values} values */
export function extremes(values) {
    let low = Infinity, high = -Infinity;
    for (let i = 0; i < values.length; i++) {
        const value = values[i];
        if (value < low && value > -Infinity) low = value;
        if (value > high && value < Infinity) high = value;
    }
    return low <= high ? { low, high } : { low: 0, high: 0 };
}

/** An image to paint pixel by pixel, kept from one update to the next. */
export class Raster {
    constructor() {
        this.canvas = document.createElement("canvas");
        this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
        this.image = new ImageData(1, 1);
    }

    /** @param {number} width @param {number} height @param {(colours: Uint32Array) => void} fill */
    paint(width, height, fill) {
        if (this.canvas.width !== width || this.canvas.height !== height || this.image.width !== width) {
            Object.assign(this.canvas, { width, height });
            this.image = new ImageData(width, height);
        }
        fill(new Uint32Array(this.image.data.buffer).fill(0));
        this.context.putImageData(this.image, 0, 0);
        return this.canvas;
    }
}
