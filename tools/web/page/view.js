// A picture with axes, a colour bar and a cursor, which the mouse and the keyboard zoom and move.
import { LEVELS, Raster, valueAt } from "./colours.js";
import { find, format, furnishPanel, make, setText } from "./dom.js";

const MARGIN = { left: 42, right: 8, top: 5, bottom: 29, bar: 56 };
const MOST_ZOOM = 80; // screen pixels for one of the picture's
const LEAST_BAR = 60; // beside a picture that is a thin strip
const INK = "#8f9bad";
/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Round values, at least `spacing` apart.
 * @param {number} from @param {number} span @param {number} spacing */
function ticks(from, span, spacing) {
    const decade = 10 ** Math.floor(Math.log10(Math.max(spacing, 1)));
    const step = decade * ([1, 2, 5].find((factor) => factor * decade >= spacing) || 10);
    const values = [];
    for (let value = Math.ceil(from / step) * step; value <= from + span; value += step) values.push(value);
    return values;
}

export class View {
    /** @param {string} id of its panel */
    constructor(id) {
        this.canvas = furnishPanel(id);
        this.canvas.tabIndex = 0;
        this.canvas.title = "Wheel or + and − zoom, dragging moves, arrow keys move the cursor, 0 shows all";
        this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
        this.readout = find(id).appendChild(make("p", { className: "readout" }));
        this.bar = new Raster();
        /** @type {Picture | string} */
        this.content = "";
        /** @type {[number, number] | null} */
        this.cursor = null;
        /** @type {Box} */
        this.frame = [0, 0, 1, 1]; // on the screen
        /** @type {Box} */
        this.visible = [0, 0, 1, 1]; // of the picture
        this.size = [0, 0];
        this.magnification = 1;
        this.listen();
    }

    /** @param {Picture | string} content a picture, or why there is none */
    show(content) {
        this.content = content;
        this.draw();
    }

    get zoom() {
        return this.frame[2] / this.visible[2];
    }

    listen() {
        const { canvas } = this;
        new ResizeObserver(([{ contentRect }]) => {
            this.size = [contentRect.width, contentRect.height];
            [canvas.width, canvas.height] = this.size.map((side) => Math.round(side * devicePixelRatio));
            this.draw();
        }).observe(canvas);
        canvas.onpointermove = (event) => {
            if (event.buttons) {
                this.visible[0] -= event.movementX / this.zoom;
                this.visible[1] -= event.movementY / this.zoom;
            }
            this.point(event);
        };
        canvas.onpointerleave = canvas.onblur = () => (this.cursor = null);
        canvas.ondblclick = () => this.magnify(0);
        canvas.onwheel = (event) => {
            event.preventDefault();
            this.point(event);
            this.magnify(event.deltaY < 0 ? 1.25 : 0.8);
        };
        canvas.onkeydown = (event) => this.press(event);
    }

    /** @param {MouseEvent} event */
    point({ offsetX, offsetY }) {
        const { frame, visible, zoom } = this;
        const [x, y] = [offsetX - frame[0], offsetY - frame[1]];
        const inside = x >= 0 && y >= 0 && x < frame[2] && y < frame[3];
        this.cursor = inside ? [visible[0] + x / zoom, visible[1] + y / zoom] : null;
    }

    /** @returns {[number, number]} */
    get focus() {
        const [x, y, width, height] = this.visible;
        return this.cursor || [Math.round(x + width / 2), Math.round(y + height / 2)];
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const arrow = ARROWS[event.key];
        const factor = { "+": 2, "=": 2, "-": 0.5, "0": 0 }[event.key];
        if (typeof this.content === "string" || event.ctrlKey || event.metaKey || event.altKey) return;
        if (arrow) this.moveCursor(arrow, this.content);
        else if (factor !== undefined) this.magnify(factor);
        else return;
        event.preventDefault();
    }

    /** @param {number[]} arrow @param {Picture} picture */
    moveCursor(arrow, { area, step }) {
        const cursor = (this.cursor = this.focus);
        for (const axis of [0, 1]) {
            const end = area[axis] + area[axis + 2];
            cursor[axis] = clamp(cursor[axis] + arrow[axis] * step, area[axis] + 0.5, end - 0.5);
            this.visible[axis] = clamp(this.visible[axis], cursor[axis] + 0.5 - this.visible[axis + 2], cursor[axis] - 0.5);
        }
        this.draw();
    }

    /** About the cursor; 0 shows the whole picture.
     * @param {number} factor */
    magnify(factor) {
        const before = this.magnification, { focus } = this;
        this.magnification = Math.max(before * Math.min(factor, Math.max(MOST_ZOOM / this.zoom, 1)), 1);
        for (const axis of [0, 1]) {
            this.visible[axis] = focus[axis] - ((focus[axis] - this.visible[axis]) * before) / this.magnification;
            this.visible[axis + 2] *= before / this.magnification;
        }
        this.draw();
    }

    /** @param {Picture} picture */
    arrange({ area, scale }) {
        const room = [this.size[0] - MARGIN.left - (scale ? MARGIN.bar : MARGIN.right),
            this.size[1] - MARGIN.top - MARGIN.bottom].map((side) => Math.max(side, 1));
        const zoom = this.magnification * Math.min(room[0] / area[2], room[1] / area[3]);
        [MARGIN.left, MARGIN.top].forEach((margin, axis) => {
            const span = Math.min(room[axis] / zoom, area[axis + 2]);
            const centre = this.visible[axis] + this.visible[axis + 2] / 2;
            this.visible[axis] = clamp(centre - span / 2, area[axis], area[axis] + area[axis + 2] - span);
            this.visible[axis + 2] = span;
            this.frame[axis] = Math.round(margin + (room[axis] - span * zoom) / 2);
            this.frame[axis + 2] = span * zoom;
        });
    }

    draw() {
        const { context, content, size, cursor } = this;
        context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
        context.clearRect(0, 0, size[0], size[1]);
        Object.assign(context, { font: "10px sans-serif", fillStyle: INK, textAlign: "center", textBaseline: "middle" });
        if (typeof content === "string") {
            context.font = "13px sans-serif";
            context.fillText(content, size[0] / 2, size[1] / 2, size[0]);
            setText(this.readout, "");
            return;
        }
        this.arrange(content);
        this.drawAxes(content.unit);
        if (content.scale) this.drawBar(content.scale);
        this.drawPicture(content);
        setText(this.readout, (cursor && content.describe(Math.round(cursor[0]), Math.round(cursor[1]))) || content.summary);
    }

    /** @param {Picture} picture */
    drawPicture(picture) {
        const { context, frame, visible, zoom, cursor } = this;
        context.save();
        context.beginPath();
        context.rect(...frame);
        context.clip();
        context.fillStyle = "#0b0e13";
        context.fillRect(...frame);
        context.transform(zoom, 0, 0, zoom, frame[0] - visible[0] * zoom, frame[1] - visible[1] * zoom);
        context.imageSmoothingEnabled = zoom < 1; // or small spots would fall between the screen's pixels
        context.lineWidth = 1 / zoom;
        picture.draw(context, zoom, visible);
        if (cursor) {
            const half = Math.max(0.5, 3 / zoom);
            Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 / zoom });
            context.strokeRect(Math.round(cursor[0]) - half, Math.round(cursor[1]) - half, 2 * half, 2 * half);
        }
        context.restore();
    }

    /** @param {string} text @param {number} x */
    writeUpright(text, x) {
        const { context, frame } = this;
        context.save();
        context.translate(x, frame[1] + frame[3] / 2);
        context.rotate(-Math.PI / 2);
        context.textAlign = "center";
        context.fillText(text, 0, 0);
        context.restore();
    }

    /** @param {string} unit */
    drawAxes(unit) {
        const { context, visible, zoom, frame: [left, top, width, height] } = this;
        for (const value of ticks(visible[0], visible[2], clamp(width / 3.3, 24, 36) / zoom)) {
            const x = left + (value - visible[0]) * zoom;
            context.fillRect(Math.floor(x), top + height, 1, 3);
            context.fillText(format(value), x, top + height + 10);
        }
        context.fillText(`x (${unit})`, left + width / 2, top + height + 22);
        context.textAlign = "right";
        for (const value of ticks(visible[1], visible[3], clamp(height / 5, 12, 28) / zoom)) {
            const y = top + (value - visible[1]) * zoom;
            context.fillRect(left - 3, Math.floor(y), 3, 1);
            context.fillText(format(value), left - 5, y);
        }
        this.writeUpright(`y (${unit})`, left - 35);
    }

    /** @param {Scale} scale */
    drawBar(scale) {
        const { context, frame } = this;
        const height = Math.max(frame[3], LEAST_BAR);
        const [x, top] = [frame[0] + frame[2] + 5, frame[1] + (frame[3] - height) / 2];
        const bar = this.bar.paint(1, LEVELS, (colours) => colours.set(scale.colours.slice().reverse()));
        context.drawImage(bar, x, top, 7, height);
        context.textAlign = "left";
        for (const part of [0, 0.5, 1])
            context.fillText(format(valueAt(scale, part), 2), x + 9, top + 4 + (1 - part) * (height - 8), 30);
        this.writeUpright(scale.unit, x + 46);
    }
}
