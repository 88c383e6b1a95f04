// What the server sends; docs/how-to/dashboard.md describes the requests.

declare const Chart: typeof import("chart.js").Chart;

type Values = Uint8Array | Uint16Array | Int16Array | Float32Array;
type Box = [x: number, y: number, width: number, height: number];
type Percentile = "p50" | "p99" | "p999" | "max";

interface Registration {
    shift: [x: number, y: number];
    rotation_deg: number;
    magnification: number;
}

interface Sky {
    r0_m: number | null;
    seeing_arcsec: number | null;
    wind_m_s: [x: number, y: number] | null;
    strehl: number | null;
    residual_nm: number | null;
    optical_gain: number | null;
    registration: Registration | null;
    vibrations_hz: number[] | null;
    /** Height and fraction, and the wind's x and y where they are known. */
    layers: number[][] | null;
}

interface SupervisorTask {
    state: "running" | "waiting" | "yielded" | "failed";
    reason: string | null;
    last: string | null;
    changes: number;
    taken_back: number;
}

interface LoggedEvent {
    number: number;
    time: number;
    level: "info" | "warning" | "error";
    kind: string;
    by: string | null;
    text: string;
}

interface Status {
    events: LoggedEvent[];
    state: string;
    fault: string | null;
    held: string | null;
    in_doubt: boolean;
    poked: boolean;
    warnings: string[];
    calibration: string;
    cameras: { name: string; notes: { problem?: string } }[];
    engine: string;
    law: string;
    width: number;
    height: number;
    frames: number;
    frames_lost: number;
    frames_skipped: number;
    commands_clipped: number;
    trips: number;
    latency_us: Record<Percentile, number>;
    sky: Sky;
    tasks: Record<string, SupervisorTask>;
    readings: Record<string, number | null | undefined>;
}

interface Frame {
    number: number;
    age_s: number;
    stale: boolean;
    residuals: number[];
}

interface Update {
    message: string;
    authorised: true;
    setup: string;
    jobs: number;
    status?: Status;
    frame?: Frame;
    rate_hz?: number;
    latency?: { edges_us: number[]; counts: number[] };
    science?: { width: number; height: number; pixel_mas: number };
    parts: Record<string, { type: "u8" | "u16" | "i16" | "f32"; offset: number; count: number }>;
    arrays: Record<string, Values | undefined>;
}

interface Key {
    key: string;
    applies: boolean;
    type: string;
    unit: string | null;
    min: number | null;
    max: number | null;
    choices: string[] | null;
    live: boolean;
    help: string;
    default: string | null;
    value: string | number | boolean | null;
}

interface Sensor {
    name: string;
    unit: string;
    pupils: number;
    boxes: Box[];
}

interface Mirror {
    name: string;
    first_actuator: number;
    rows: number;
    columns: number;
    cells: number[];
    guessed: boolean;
}

interface Camera {
    area: Box;
    saturation: number | null;
}

interface TaskOption {
    name: string;
    /** As `--help` has it: "N", "FILE", "zonal|hadamard"; null for a flag. */
    value: string | null;
    help: string;
}

interface Task {
    name: string;
    group: string;
    help: string;
    options: TaskOption[];
}

interface Setup {
    version: string;
    keys: Record<string, Key>;
    cameras: Camera[];
    sensors: Sensor[];
    mirrors: Mirror[];
    tasks: Task[];
}

interface Job {
    serial: number;
    task: string;
    state: "running" | "cancelling" | "done" | "failed" | "cancelled";
    stage: string;
    fraction: number | null;
    messages: string[];
    result: Record<string, unknown> | null;
    files: string[];
}

interface Listing {
    current: string | null;
    files: { path: string; bytes: number; time_s: number }[];
    complete: boolean;
}

interface ModalSeries {
    name: string;
    rms: number[];
    power: number[];
}

interface Spectra {
    basis: string;
    unit: string;
    note: string;
    mode: number;
    step_hz: number;
    series: ModalSeries[];
}

interface Scale {
    low: number;
    high: number;
    unit: string;
    colours: Uint32Array;
    stretch: string;
}

/** What a view shows. `draw` works in the picture's own coordinates. */
interface Picture {
    area: Box;
    unit: string;
    scale?: Scale;
    summary: string;
    draw(context: CanvasRenderingContext2D, zoom: number, visible: Box): void;
    describe(x: number, y: number): string;
    /** The distance between the places that the arrow keys visit. */
    step: number;
}
