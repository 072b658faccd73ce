// One result beside the query: the points that agree, and the query aligned and faded over the result.

const MOST_LINES = 40; // more would hide the pictures; every point still gets its dot
const newComparison = latestOnly();
let comparison = null; // { query, hits, place, left, right, links, aligned, pairs }

function evidenceInWords(hit) {
  if (!hit.verified) return `Ranked as similar, but the geometry does not confirm it · ${dimensions(hit)}`;
  const shares = `overlap: ${percent(hit.query_coverage)} of the query, ${percent(hit.coverage)} of the result`;
  return [`${percent(hit.confidence)} confidence`, dimensions(hit), shares, hit.mirrored && "mirrored"].filter(Boolean).join(" · ");
}

async function compare(query, hits, place) {
  const hit = hits[place];
  if (!hit) return;
  const signal = newComparison();
  const side = (label, classes, picture, points) =>
    html("div", { class: classes }, drawing(picture, outline(points)), html("span", { class: "side" }, label));
  const left = side("Query", "frame", query, hit.query_outline);
  const right = side("Result", "frame loading", hit, hit.outline);
  const links = svg("svg", { class: "links", "aria-hidden": "true" });
  const current = (comparison = { query, hits, place, left, right, links, aligned: null, pairs: [] });

  $("#compare-title").textContent = `${WORDS.kinds[hit.kind]}, ${confidenceInWords(hit)}`;
  $("#compare-facts").textContent = evidenceInWords(hit);
  $("#compare-path").textContent = legible(hit.id + (hit.metadata === null ? "" : `  ${JSON.stringify(hit.metadata)}`));
  $("#again").href = address("search", { id: hit.id });
  $("#previous").disabled = place === 0;
  $("#next").disabled = place === hits.length - 1;
  $("#fade").disabled = true;
  $("#points-label").textContent = hit.verified ? "Finding points…" : "No verified points";
  $("#stage").replaceChildren(left, right, links);
  if (!$("#compare").open) $("#compare").showModal();
  if (document.activeElement.disabled) $("#close").focus();

  if (hit.verified) findPoints(current, signal);
  left.prepend(query.preview ? await imageOf(query.preview) : absence(query.absence));
  await showImage(right, hit.id, LARGE_SIDE, signal);
  if (query.preview && hit.homography && right.querySelector("img")) {
    current.aligned = fill(await imageOf(query.preview), { class: "aligned" }, []);
    right.querySelector("svg").before(current.aligned);
  }
  if (signal.aborted) return;
  $("#fade").disabled = !current.aligned;
  layOutComparison();
}

async function findPoints(current, signal) {
  const { query, hits, place } = current;
  try {
    const parameters = { id: query.id, target: hits[place].id, region: query.region };
    const answer = await requestJson("api/evidence", parameters, { form: query.form, method: "POST", signal });
    current.pairs = answer.query_points.map((point, i) => [point, answer.points[i]]);
    $("#points-label").textContent = current.pairs.length
      ? count(current.pairs.length, "matching point")
      : "No direct matching points";
    layOutComparison();
  } catch (error) {
    if (error.name !== "AbortError") $("#points-label").textContent = "Points not available";
  }
}

/** From a frame's full-size pixels to those of an element around it. */
function placement(frame, within) {
  const { a, d, e, f } = frame.querySelector("svg").getScreenCTM();
  const { left, top } = within.getBoundingClientRect();
  return new DOMMatrix([a, 0, 0, d, e - left, f - top]);
}

function alignment({ query, hits, place, right, aligned }) {
  const { homography, query_outline: [[x, y]] } = hits[place];
  // Browsers draw only what has a positive third coordinate, and a homography's sign is arbitrary.
  const sign = Math.sign(homography[2][0] * x + homography[2][1] * y + homography[2][2]);
  const [a, b, c, d, e, f, g, h, i] = homography.flat().map((value) => value * sign);
  return placement(right, right)
    .multiply(new DOMMatrix([a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i]))
    .translate(-0.5, -0.5)
    .scale(query.width / aligned.naturalWidth, query.height / aligned.naturalHeight);
}

function layOutComparison() {
  if (!$("#compare").open) return;
  const { left, right, links, aligned, pairs } = comparison;
  if (aligned) aligned.style.transform = alignment(comparison).toString();
  const placements = [left, right].map((frame) => placement(frame, $("#stage")));
  const ends = pairs.map((pair) => pair.map(([x, y], i) => placements[i].transformPoint({ x, y })));
  const every = Math.ceil(ends.length / MOST_LINES);
  const lines = ends.filter((_, i) => i % every === 0).map(([p, q]) => svg("line", { x1: p.x, y1: p.y, x2: q.x, y2: q.y }));
  const r = clamp(left.clientHeight / 260, 1.1, 2.5);
  links.replaceChildren(...lines, ...ends.flat().map(({ x, y }) => svg("circle", { cx: x, cy: y, r })));
  applyFade();
}

function applyFade() {
  const { links, aligned } = comparison;
  const fade = aligned ? $("#fade").value / 100 : 0;
  if (aligned) aligned.style.opacity = fade;
  links.style.opacity = $("#show-points").checked ? Math.max(0, 1 - 4 * fade) : 0;
}

const stepComparison = (step) => compare(comparison.query, comparison.hits, comparison.place + step);

new ResizeObserver(layOutComparison).observe($("#stage"));
$("#fade").oninput = $("#show-points").onchange = applyFade;
$("#previous").onclick = () => stepComparison(-1);
$("#next").onclick = () => stepComparison(1);
$("#close").onclick = () => $("#compare").close();
$("#compare").onkeydown = (event) => {
  if (event.target !== $("#fade") && event.key in ARROWS) stepComparison(ARROWS[event.key][0] + ARROWS[event.key][1]);
};
