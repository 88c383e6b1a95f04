// What is in the calibration folder: the sets, the recordings, and the arrays that a key can take.
import { change, fileAddress } from "./api.js";
import { find, format, make } from "./dom.js";

const RECORDING = /^recording-[^/]*$/;

let shown = "";

/** @param {string} path */
export function linkTo(path) {
    return make("a", { href: fileAddress(path), target: "_blank" }, path.slice(path.indexOf("/") + 1));
}

/** @param {Listing["files"][0]} file */
function makeRow({ path, bytes }) {
    const size = bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${format(bytes / 1e6)} MB`;
    return make("li", {}, linkTo(path), make("span", { className: "help" }, size));
}

/** @param {string} name @param {Listing["files"]} files newest first @param {boolean} current */
function makeSet(name, files, current) {
    const date = new Date(files[0].time_s * 1000).toLocaleString();
    const summary = make("summary", {}, name, make("span", { className: "help" }, `${files.length} files, ${date}`));
    const use = make("button", { ariaLabel: `Use ${name}` }, "Use");
    use.onclick = () => change("start", { task: "use", options: { name } });
    return make("div", { className: "task" },
        make("details", {}, summary, make("ul", { className: "files" }, ...files.map(makeRow))),
        current ? make("span", { className: "done" }, "current") : use);
}

export function blankFiles() {
    if (shown) for (const id of ["recordings", "array-files", "set-list"]) find(id).replaceChildren();
    shown = "";
}

/** @param {Listing} listing */
export function showFiles(listing) {
    if (shown === JSON.stringify(listing)) return;
    shown = JSON.stringify(listing);
    /** @type {Map<string, Listing["files"]>} */
    const folders = new Map();
    for (const file of listing.files.sort((a, b) => b.time_s - a.time_s)) {
        const folder = file.path.split("/").slice(0, -1).join("/");
        folders.set(folder, [...(folders.get(folder) || []), file]);
    }
    const recordings = listing.files.filter(({ path }) => RECORDING.test(path)).map(makeRow);
    find("recordings").replaceChildren(...(recordings.length ? recordings : [make("li", { className: "help" }, "None yet")]));
    find("array-files").replaceChildren(...listing.files
        .filter(({ path }) => !RECORDING.test(path) && !/\.(png|svg|json)$/.test(path))
        .map(({ path }) => make("option", { value: path })));
    folders.delete("");
    find("set-list").replaceChildren(...[...folders].map(([name, files]) => makeSet(name, files, name === listing.current)));
    if (!listing.complete)
        find("set-list").append(make("p", { className: "warn" }, "The folder holds more files than are listed."));
}
