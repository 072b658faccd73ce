// Pictures in frames, with outlines in their own full-size pixels.

const WORDS = JSON.parse($("#words").textContent);
const LARGE_SIDE = 1600;

const confidenceInWords = ({ kind, confidence }) =>
  kind === "identical" ? "same bytes" : WORDS.confidences.find(([least]) => confidence >= least)[1];
const badge = (kind, label = WORDS.kinds[kind] ?? kind) => html("span", { class: `badge ${kind}` }, label);
const dimensions = ({ width, height }) => `${width} × ${height}`;

// The address holds its values as JSON, which carries any id unchanged.
const address = (view, values) => `#${view}?${encodeURIComponent(JSON.stringify(values))}`;

/** A layer to draw on, with (0, 0) at the centre of the picture's first pixel. */
const drawing = ({ width, height }, ...shapes) =>
  svg("svg", { viewBox: `-0.5 -0.5 ${width} ${height}`, "aria-hidden": "true" }, ...shapes);
const outline = (points) => points && svg("polygon", { class: "outline", points: points.join(" ") });

async function imageOf(blob) {
  const image = html("img", { src: URL.createObjectURL(blob), alt: "", draggable: "false" });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

const absence = (error) => html("span", { class: "absent" }, error.reason ? error.message : "Cannot be shown");

/** Behind an HTTP/2 proxy a browser asks for a whole screen of these at once, which is more than the server queues. */
async function requestThumbnail(id, size, signal) {
  for (;;) {
    try {
      return await request("api/thumbnail", { id, size }, { signal });
    } catch (error) {
      if (!error.retryAfter) throw error;
      await new Promise((resume) => setTimeout(resume, 1000 * error.retryAfter));
    }
  }
}

/** Put an indexed image into a frame, beneath what is drawn there; or else say why there is none. */
async function showImage(frame, id, size, signal) {
  try {
    const response = await requestThumbnail(id, size, signal);
    frame.prepend(await imageOf(await response.blob()));
    if (response.headers.has("X-File-Gone")) frame.append(html("span", { class: "absent gone" }, WORDS.absences.gone));
  } catch (error) {
    if (error.name === "AbortError") return;
    frame.querySelector("svg")?.replaceChildren();
    frame.append(absence(error));
  }
  frame.classList.remove("loading");
}

/** A frame that fetches its image when it comes near the screen. */
function thumbnail(picture, signal, { points, size } = {}) {
  const frame = html("div", { class: "frame loading" }, points && drawing(picture, outline(points)));
  const watcher = new IntersectionObserver(
    (sightings) => {
      if (!sightings.some((sighting) => sighting.isIntersecting)) return;
      watcher.disconnect();
      showImage(frame, picture.id, size, signal);
    },
    { rootMargin: "300px" },
  );
  watcher.observe(frame);
  signal.addEventListener("abort", () => watcher.disconnect());
  return frame;
}

const card = (frame, ...caption) => html("li", { class: "card" }, frame, html("div", { class: "caption" }, ...caption));
const searchLink = (id) =>
  html("a", { class: "name", href: address("search", { id }), title: legible(id) }, legible(baseName(id)));
