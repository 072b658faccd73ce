// Duplicate groups, to look through. The page deletes nothing.

const PAGE_GROUPS = 20;
const SHOWN_MEMBERS = 60; // of one group, until asked for the rest
const newGrouping = latestOnly();

async function waitForGroups(parameters, signal) {
  const bar = html("progress", { "aria-label": "Progress" });
  for (;;) {
    try {
      return await requestJson("api/duplicates", { ...parameters, limit: PAGE_GROUPS, wait: 1 }, { signal });
    } catch (error) {
      if (!error.run) throw error;
      parameters = { ...parameters, run: error.run };
      if (error.total) Object.assign(bar, { max: error.total, value: error.done });
      $("#groups").replaceChildren(state("Comparing the images", "You can go on searching meanwhile.", bar));
    }
  }
}

function groupSection({ images, keep_reason, wasted_bytes }, signal) {
  const memberCard = (member) =>
    card(
      thumbnail(member, signal),
      member === images[0] && member.available ? badge("keep", "Keep") : badge(member.kind),
      searchLink(member.id),
      html("span", { class: "facts" }, `${dimensions(member)} · ${member.available ? bytes(member.bytes) : "no file"}`),
      html("span", { class: "path" }, legible(member.id)),
    );
  const cards = html("ul", { class: "cards" }, images.slice(0, SHOWN_MEMBERS).map(memberCard));
  const showRest = ({ target }) => {
    fill(cards, {}, images.slice(SHOWN_MEMBERS).map(memberCard));
    target.remove();
  };
  return html(
    "section",
    { class: "group" },
    html("h3", {}, `${count(images.length, "image")}, ${bytes(wasted_bytes)} to spare`),
    html("p", { class: "quiet" }, `Why the first: ${legible(keep_reason)}`),
    cards,
    images.length > SHOWN_MEMBERS && html("div", { class: "row pager" }, html("button", { click: showRest }, "Show all")),
  );
}

async function showDuplicates({ mode = "copies", offset, run }) {
  const signal = newGrouping();
  $("#mode").value = mode;
  $("#savings").textContent = "Looking for duplicates…";
  $("#groups").replaceChildren(placeholders(3));
  try {
    const page = await waitForGroups({ mode, offset, run }, signal);
    $("#savings").textContent = page.total ? `${count(page.total, "group")}, ${bytes(page.wasted_bytes)} to spare` : "Duplicates";
    const sections = page.groups.map((group) => groupSection(group, signal));
    $("#groups").replaceChildren(
      ...(page.total ? sections : [state("No duplicates", "Every image in the library is there only once.")]),
      pager("duplicates", offset && { mode }, page.next && { mode, offset: page.next, run: page.run }),
    );
  } catch (error) {
    if (!signal.aborted) $("#savings").textContent = "Duplicates";
    showFailure($("#groups"), "Cannot look for duplicates", error, () => showDuplicates({ mode }));
  }
}

$("#mode").onchange = ({ target }) => (location.hash = address("duplicates", { mode: target.value }));
