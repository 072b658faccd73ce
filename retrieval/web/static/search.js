// The search view. A query is an upload ({ form }) or an indexed image ({ id }), with its size and preview.

const FIRST_RESULTS = 24;
const MOST_RESULTS = 1000;
const SLOW_MILLISECONDS = 4000;
const KEPT_UPLOADS = 20; // for the browser's Back button
const uploads = new Map();
const newQuery = latestOnly();
const newSearch = latestOnly();
let activeQuery = null;

function searchWithFile(file) {
  if (!file) return;
  const upload = Date.now();
  uploads.set(upload, file);
  if (uploads.size > KEPT_UPLOADS) uploads.delete(uploads.keys().next().value);
  location.hash = address("search", { upload });
}

async function previewUpload(file, signal) {
  const form = { image: file };
  const response = await request("api/preview", { size: LARGE_SIDE }, { form, signal });
  const [width, height] = ["X-Width", "X-Height"].map((name) => Number(response.headers.get(name)));
  return { form, width, height, preview: await response.blob() };
}

async function previewStored(id, signal) {
  const { width, height } = await requestJson("api/image", { id }, { signal });
  try {
    const response = await requestThumbnail(id, LARGE_SIDE, signal);
    return { id, width, height, preview: await response.blob() };
  } catch (error) {
    if (error.name === "AbortError") throw error;
    return { id, width, height, absence: error }; // its stored features can still be searched with
  }
}

async function showSearch(values) {
  const [signal, file, frame] = [newQuery(), uploads.get(values.upload), $("#query")];
  newSearch();
  activeQuery = frame.onkeydown = null;
  $("#welcome").hidden = Boolean(file || values.id);
  $("#workspace").hidden = !$("#welcome").hidden;
  if ($("#workspace").hidden) return;

  $("#query-name").textContent = legible(file?.name ?? baseName(values.id));
  $("#whole").hidden = $("#region-hint").hidden = true;
  frame.replaceChildren();
  frame.style.aspectRatio = "";
  frame.classList.add("loading");
  showSearching();
  try {
    const query = await (file ? previewUpload(file, signal) : previewStored(values.id, signal));
    const picture = query.preview ? await imageOf(query.preview) : absence(query.absence);
    signal.throwIfAborted();
    frame.replaceChildren(picture);
    frame.style.aspectRatio = clamp(query.width / query.height, 0.5, 2.5);
    $("#region-hint").hidden = !query.preview;
    if (query.preview) $("#whole").onclick = chooseRegion(frame, query, searchRegion);
    activeQuery = query;
    search();
  } catch (error) {
    if (signal.aborted) return;
    frame.replaceChildren(absence(error));
    $("#verdict").textContent = "";
    showFailure($("#results"), "Cannot search with this", error, () => showSearch(values));
  }
  frame.classList.remove("loading");
}

function searchRegion(region) {
  activeQuery = { ...activeQuery, region };
  $("#whole").hidden = !region;
  search();
}

function showSearching() {
  $("#verdict").textContent = "Searching…";
  $("#results").replaceChildren(placeholders(3));
}

async function search(top = FIRST_RESULTS) {
  if (!activeQuery) return;
  const [query, signal, { all, effort }] = [activeQuery, newSearch(), $("#options").elements];
  if (top === FIRST_RESULTS) showSearching();
  const slow = setTimeout(() => {
    const patience = "Still working. The first search after installing compiles the engine, which takes a while.";
    $("#results").prepend(html("p", { class: "notice" }, patience));
  }, SLOW_MILLISECONDS);
  try {
    const parameters = { id: query.id, region: query.region, top, all: all.checked, effort: effort.value };
    const answer = await requestJson("api/query", parameters, { form: query.form, method: "POST", signal });
    showResults(query, answer, top, signal);
  } catch (error) {
    if (!signal.aborted) $("#verdict").textContent = "";
    showFailure($("#results"), "The search failed", error, () => search());
  }
  clearTimeout(slow);
}

function showResults(query, { results, warnings }, top, signal) {
  const matches = results.filter((hit) => hit.verified).length;
  const [amount, hasMore] = [count(matches, "match", "matches"), results.length === top && top < MOST_RESULTS];
  const verdict = matches === top ? `The best ${amount}` : matches ? amount : "No match";
  $("#verdict").textContent = verdict + (query.region ? " for this detail" : "");

  const notices = warnings.map((warning) => html("p", { class: "notice" }, WORDS.warnings[warning] ?? warning));
  const cards = results.map((hit, place) => resultCard(hit, () => compare(query, results, place), signal));
  const more = html("button", { click: () => search(Math.min(4 * top, MOST_RESULTS)) }, "Show more");
  const advice = "Try a box around the part that matters, a thorough search, or the unverified candidates.";
  const nothing = warnings.length ? "Cannot say" : `Nothing ${query.id ? "else " : ""}in the library shows this`;
  const listing = cards.length ? html("ul", { class: "cards" }, cards) : state(nothing, !warnings.length && advice);
  $("#results").replaceChildren(html("div", {}, notices, listing, hasMore && html("div", { class: "row pager" }, more)));
}

function resultCard(hit, open, signal) {
  const facts = [dimensions(hit), hit.inliers && count(hit.inliers, "point"), hit.mirrored && "mirrored"];
  return card(
    thumbnail(hit, signal, { points: hit.outline }),
    html("div", { class: "row" }, badge(hit.kind), html("span", { class: "facts" }, confidenceInWords(hit))),
    html("button", { class: "name", title: legible(hit.id), click: open }, legible(baseName(hit.id))),
    html("span", { class: "facts" }, facts.filter(Boolean).join(" · ")),
    html("a", { class: "again", href: address("search", { id: hit.id }) }, "Search from this"),
  );
}

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

for (const button of document.querySelectorAll(".pick")) button.onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  searchWithFile(target.files[0]);
  target.value = "";
};
$("#options").onchange = () => search();
addEventListener("paste", (event) => searchWithFile(event.clipboardData.files[0]));
addEventListener("dragover", (event) => {
  event.preventDefault();
  $("#drop").hidden = !carriesFiles(event);
});
addEventListener("dragleave", (event) => ($("#drop").hidden ||= !event.relatedTarget));
addEventListener("drop", (event) => {
  event.preventDefault();
  $("#drop").hidden = true;
  searchWithFile(event.dataTransfer.files[0]);
});
