// The requests to `aortc web`.
import { showRefusal } from "./dom.js";

const PATIENCE_MS = 20000; // for a large frame through a slow tunnel
const ARRAY_TYPES = { u8: Uint8Array, u16: Uint16Array, i16: Int16Array, f32: Float32Array };

// The token leaves the address bar, where a shared screen would show it, and outlasts a reload.
const given = new URLSearchParams(location.search).get("token");
if (given) {
    sessionStorage.setItem("token", given);
    history.replaceState(null, "", location.pathname);
}
const token = encodeURIComponent(sessionStorage.getItem("token") || "");
const headers = { Authorization: `Bearer ${token}` };

/** The server wants another token. */
export class Forbidden extends Error {}

/** @param {Response} response */
async function accept(response) {
    if (response.ok) return response;
    throw new (response.status === 403 ? Forbidden : Error)((await response.json()).error);
}

/** @param {string} path @param {RequestInit} options */
const send = (path, options) => fetch(path, { headers, ...options });

/** A browser keeps six connections to a server, which downloads and other tabs can fill. Requests without
 * credentials have six of their own. A proxy may insist on its cookie, so the ordinary way comes second.
 * @param {string} path @param {RequestInit} options */
async function sendAhead(path, options) {
    const response = await send(path, { ...options, credentials: "omit", redirect: "error" }).catch(() => undefined);
    return response && ![401, 403].includes(response.status) ? response : send(path, options);
}

/** @param {string} path */
function look(path) {
    const controller = new AbortController();
    setTimeout(() => controller.abort(), PATIENCE_MS);
    return send(path, { signal: controller.signal }).then(accept);
}

/** @param {string} path */
export async function getJson(path) {
    return (await look(path)).json();
}

/** @returns {Promise<Update>} */
export async function getUpdate() {
    const bytes = await (await look("api/update")).arrayBuffer();
    const length = new DataView(bytes).getUint32(0, true);
    /** @type {Update} */
    const update = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length)));
    update.arrays = {};
    for (const [name, { type, offset, count }] of Object.entries(update.parts))
        update.arrays[name] = new ARRAY_TYPES[type](bytes, 4 + length + offset, count);
    return update;
}

/** Says whether it was done; if not, the page shows why.
 * @param {string} action @param {object} body */
export async function change(action, body) {
    try {
        const options = { method: "POST", body: JSON.stringify(body) };
        await accept(await (action === "state" ? sendAhead : send)(`api/${action}`, options));
        showRefusal("");
        return true;
    } catch (error) {
        showRefusal(error instanceof TypeError ? "aortc web did not answer, so this may not have been done."
            : /** @type {Error} */ (error).message);
        return false;
    }
}

/** @param {string} path within the calibration folder */
export function fileAddress(path) {
    return `api/file?path=${encodeURIComponent(path)}&token=${token}`;
}
