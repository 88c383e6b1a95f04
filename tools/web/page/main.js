// Asks the server for updates, and hands each part to the panel that shows it.
import { Forbidden, getJson, getUpdate } from "./api.js";
import { blankCharts, noteResidual, showLatency, showResidual, showSpectra } from "./charts.js";
import { field, find, showRefusal, wireTabs } from "./dom.js";
import { showEvents } from "./events.js";
import { blankFiles, showFiles } from "./files.js";
import { showCounters, showOffline, showState } from "./header.js";
import { allowKeys, blankKeys, showKeys } from "./keys.js";
import { blankPictures, setUpPictures, showPictures } from "./pictures.js";
import { showRegistration } from "./registration.js";
import { blankSky, noteSky, showSky } from "./sky.js";
import { showSupervisor } from "./supervisor.js";
import { allowTasks, blankJobs, showJobs, showTasks } from "./jobs.js";

const UPDATE_MS = 40; // bench/clients.c asks as often
const RETRY_MS = 500;
const MOST_IN_FLIGHT = 3; // so that a tunnel's round trip does not set the rate
const SILENCE_MS = 4000;
const VIEWS = ["loop", "sky"];

/** @type {Setup | undefined} */
let setup;
/** @type {Update | undefined} */
let latest;
let asked = 0, answered = 0, inFlight = 0, askedAt = 0, waitingSince = 0, jobs = 0, drawing = 0;
/** @type {number[]} */
let shownAt = [];

/** Runs some work when it is called, but never twice at once, nor more often than this.
 * One that fails is tried again in its turn; the updates tell when the server has gone.
 * @param {number} periodMs @param {() => unknown} work */
function atMostEvery(periodMs, work) {
    let next = 0;
    return async () => {
        if (performance.now() < next) return;
        const start = performance.now();
        next = Infinity;
        await Promise.resolve(work()).catch(console.warn);
        next = start + periodMs;
    };
}

async function listFiles() {
    const listing = await getJson("api/files");
    if (latest) showFiles(listing);
}
const fetchFiles = atMostEvery(5000, listFiles);

const fetchSetup = atMostEvery(200, async () => {
    /** @type {Setup} */
    const fresh = await getJson("api/setup");
    setUpPictures(fresh);
    showTasks(fresh.tasks);
    if (!latest || !latest.status) return; // it went meanwhile
    showKeys(Object.values(fresh.keys), latest.status.calibration.replace(/[^/]*$/, ""));
    setup = fresh;
    listFiles().catch(console.warn); // a calibration or a new service changes them too
});

const fetchJobs = atMostEvery(200, async () => {
    const version = latest ? latest.jobs : 0;
    const reports = await getJson("api/jobs");
    if (!latest) return;
    jobs = version;
    if (showJobs(reports)) await listFiles();
});

const fetchSpectra = atMostEvery(1000, async () => {
    const spectra = await getJson(`api/spectra?mode=${Math.max(Math.floor(Number(field("mode").value)), 0)}`);
    if (latest && latest.status && shownAt.length) showSpectra(spectra, latest.status);
});

const drawResidual = atMostEvery(250, () => setup && showResidual(setup.sensors));

const drawCounts = atMostEvery(500, () => {
    if (!latest || !latest.status) return;
    showCounters(latest, latest.status, shownAt.length);
    if (latest.latency) showLatency(latest.latency, latest.status);
});

const followEvents = atMostEvery(500, () => latest && latest.status && showEvents(latest.status));

const followSky = atMostEvery(200, () => latest && latest.status && noteSky(latest.status));

const drawSky = atMostEvery(500, () => {
    if (!latest || !latest.status) return;
    showSupervisor(latest.status.tasks);
    if (find("panels").dataset.view !== "sky") return;
    showSky(latest.status.sky);
    showRegistration(setup ? setup.mirrors : [], latest.status.sky.registration);
});

/** @param {string} view */
function chooseView(view) {
    find("panels").dataset.view = view;
    sessionStorage.setItem("view", view);
    for (const each of VIEWS) find(`view-${each}`).ariaPressed = String(each === view);
}

/** @param {string} reason */
function blank(reason) {
    cancelAnimationFrame(drawing);
    shownAt = [];
    blankPictures(reason);
    blankCharts();
}

/** @param {string} heading @param {string} reason */
function goOffline(heading, reason) {
    latest = setup = undefined;
    jobs = -1; // another server counts afresh
    showOffline(heading, reason);
    blank("No data");
    blankSky();
    showRegistration([], null);
    showSupervisor({});
    blankKeys();
    blankJobs();
    blankFiles();
    allowTasks(false);
}

/** @param {Update} update @param {Status} status */
function showFrame(update, status) {
    const { frame } = update;
    if (!frame || frame.stale) return blank("No frames");
    noteResidual(frame);
    cancelAnimationFrame(drawing); // a slow machine skips pictures, and so still hears a click
    drawing = requestAnimationFrame((now) => {
        showPictures(update, status);
        shownAt = [...shownAt.filter((time) => time > now - 1000), now];
        drawResidual();
        fetchSpectra();
    });
}

/** @param {Update} update */
function show(update) {
    const { status } = update;
    if (!status) return goOffline("No service", update.message);
    latest = update;
    showState(update, status);
    if (!setup || setup.version !== update.setup) fetchSetup();
    if (setup && setup.version.split("/")[0] === update.setup.split("/")[0]) showFrame(update, status);
    allowKeys(true);
    allowTasks(true);
    drawCounts();
    followEvents();
    followSky();
    drawSky();
    if (update.jobs !== jobs) fetchJobs();
    if (!document.hidden) fetchFiles();
}

function loseServer() {
    goOffline("No connection", "aortc web does not answer: it has stopped, or the tunnel has. Trying again");
}

async function poll() {
    const number = ++asked;
    askedAt = performance.now();
    inFlight++;
    const update = await getUpdate().catch((/** @type {Error} */ error) => error);
    inFlight--;
    if (number < answered) return;
    answered = number;
    find("no-token").hidden = !(update instanceof Forbidden);
    if (update instanceof Forbidden) return goOffline("No access", update.message);
    if (update instanceof Error) return loseServer();
    waitingSince = performance.now();
    show(update);
}

function tick() {
    const now = performance.now();
    if (inFlight && now - waitingSince > SILENCE_MS) loseServer();
    if (!inFlight) waitingSince = now;
    if (inFlight < MOST_IN_FLIGHT && ((latest && !document.hidden) || now - askedAt > RETRY_MS)) poll();
}

wireTabs();
for (const view of VIEWS) find(`view-${view}`).onclick = () => chooseView(view);
chooseView(sessionStorage.getItem("view") || VIEWS[0]);
find("dismiss").onclick = () => showRefusal("");
poll();
setInterval(tick, UPDATE_MS);
