// Everything reaches the page through textContent, so no name or message can become markup.

/** @param {string} id */
export function find(id) {
    const element = document.getElementById(id);
    if (!element) throw new Error(`the page has no #${id}`);
    return element;
}

/** An input or a select.
 * @param {string} id */
export function field(id) {
    return /** @type {HTMLInputElement} */ (find(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
}

/** Leaves the same text alone, so that it can be selected and is announced once.
 * @param {Element} element @param {string} text */
export function setText(element, text) {
    if (element.textContent !== text) element.textContent = text;
}

/** @param {number | null | undefined} value */
export function format(value, digits = 3) {
    if (typeof value !== "number" || !isFinite(value)) return "–";
    const size = Math.abs(value);
    if (size && (size < 1e-4 || size >= 1e9)) return value.toExponential(digits - 1);
    return Number.isInteger(value) || size >= 10 ** digits ? value.toFixed(0) : value.toPrecision(digits);
}

/** Adds the plot, and the button that enlarges it, to a panel.
 * @param {string} id */
export function furnishPanel(id) {
    const panel = find(id);
    const name = panel.getElementsByTagName("h2")[0].textContent;
    const canvas = make("canvas", { ariaLabel: name });
    canvas.setAttribute("role", "img");
    const button = make("button", { className: "enlarge", title: `Enlarge or shrink: ${name}` }, "⤢");
    button.ariaLabel = button.title;
    button.onclick = () => panel.classList.toggle("large");
    panel.onkeydown = (event) => {
        if (event.key === "Escape") panel.classList.remove("large");
    };
    panel.children[0].append(button);
    panel.append(make("div", { className: "plot" }, canvas));
    return canvas;
}

/** Shows why something was refused, or with "" takes that away.
 * @param {string} text */
export function showRefusal(text) {
    setText(find("refusal-text"), text);
    find("refusal").hidden = !text;
}

export function wireTabs() {
    const tabs = [...find("tabs").getElementsByTagName("button")];
    /** @param {HTMLElement} chosen */
    const choose = (chosen) => {
        for (const tab of tabs) {
            tab.ariaSelected = String(tab === chosen);
            tab.tabIndex = tab === chosen ? 0 : -1;
            find(tab.getAttribute("aria-controls") || "").hidden = tab !== chosen;
        }
    };
    tabs.forEach((tab, i) => {
        tab.addEventListener("focus", () => choose(tab));
        tab.addEventListener("click", () => choose(tab));
        tab.onkeydown = ({ key }) => {
            const step = Number(key === "ArrowRight") - Number(key === "ArrowLeft");
            tabs[(i + step + tabs.length) % tabs.length].focus();
        };
    });
    choose(tabs[0]);
}
