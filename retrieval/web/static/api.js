// Talking to the server, with the token if it needs one.

const TOKEN_KEY = `retrieval token ${location.pathname.replace(/docs$/, "")}`;

// A file name's bytes that are not UTF-8 arrive as lone surrogates, and go back as those bytes.
const STRAY_BYTE = /([\udc80-\udcff])/u;
const encodeText = (text) =>
  String(text)
    .split(STRAY_BYTE)
    .map((part, i) => (i % 2 ? `%${(part.charCodeAt(0) & 255).toString(16)}` : encodeURIComponent(part.toWellFormed())))
    .join("");

function withParameters(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return given.length ? `${path}?${given.map(([name, value]) => `${name}=${encodeText(value)}`).join("&")}` : path;
}

async function send(path, parameters = {}, { form, method = form ? "POST" : "GET", signal } = {}) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const body = form && new FormData();
  for (const [name, value] of Object.entries(form ?? {})) body.append(name, value);
  const response = await fetch(withParameters(path, parameters), { method, headers, body, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it still running?");
  });
  if (response.status === 401 && !$("#sign-in").open) {
    $("#token-refused").hidden = !token;
    $("#sign-in").showModal();
  }
  return response;
}

/** As `send`, but a refusal is thrown, with its status and the fields of its answer. */
async function request(...details) {
  const response = await send(...details);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(answer.error), answer, { status: response.status, retryAfter: response.headers.get("Retry-After") });
}

const requestJson = async (...details) => (await request(...details)).json();

/** The link that `retrieve serve` prints has the token after the #, where no log and no other site sees it. */
function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  sessionStorage.setItem(TOKEN_KEY, decodeURIComponent(location.hash.slice("#token=".length)));
  history.replaceState(null, "", location.pathname);
  $("#sign-in").close();
}

$("#sign-in form").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, $("#token").value.trim());
  $("#sign-in").close();
  dispatchEvent(new Event("signin"));
});
takeTokenFromAddress();
