// Building the page. Text only ever enters it as text nodes, never as markup.
// The server joins these files into one module, so each one sees the names of the others.

const $ = (selector) => document.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

const html = (name, attributes = {}, ...children) => fill(document.createElement(name), attributes, children);
const svg = (name, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

const count = (number, noun, plural = `${noun}s`) => `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
const percent = (share) => `${Math.round(share * 100)}%`;
const baseName = (id) => id.split(/[\\/]/).pop() || id;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function bytes(number) {
  const power = clamp(Math.floor(Math.log10(number) / 3), 0, 4);
  return `${Number((number / 1000 ** power).toPrecision(3))} ${["bytes", "KB", "MB", "GB", "TB"][power]}`;
}

// An override of the writing direction in a name would make "gpj.exe" read as "exe.jpg".
const legible = (text) => text.replace(/[\0-\x1f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");

const state = (title, text, ...more) =>
  html("div", { class: "state" }, html("h3", {}, title), text && html("p", {}, text), ...more);

function showFailure(place, title, error, retry) {
  if (error.name === "AbortError") return;
  const text = error.message[0].toUpperCase() + error.message.slice(1);
  const isLasting = [400, 404, 413, 415].includes(error.status);
  const failure = state(title, text, !isLasting && html("button", { click: retry }, "Try again"));
  place.replaceChildren(fill(failure, { class: "state bad", role: "alert" }, []));
}

function placeholders(number) {
  const blank = () => html("li", { class: "card loading" }, html("div", { class: "frame" }), html("div", { class: "caption" }, "\u00a0"));
  return html("ul", { class: "cards", "aria-busy": "true", "aria-label": "Loading" }, Array.from({ length: number }, blank));
}

/** A source of signals, each of which cancels the one before: a slow answer never overwrites a newer one. */
function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
