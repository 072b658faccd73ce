// The indexed images, a page at a time, so that a large library costs the browser no more than a small one.

const PAGE_IMAGES = 120;
const TILE_SIDE = 320; // what phones embed in a HEIC, which is then far quicker to show
const newListing = latestOnly();

function pager(view, first, next) {
  const link = (values, label) => values && html("a", { class: "button", href: address(view, values) }, label);
  const back = first && html("button", { click: () => history.back() }, "Back");
  return html("div", { class: "row pager" }, link(first, "First page"), back, link(next, "Next page"));
}

async function showLibrary({ under, after }) {
  const signal = newListing();
  $("#folder").elements.under.value = under ?? "";
  $("#images").replaceChildren(placeholders(12));
  try {
    const { images, next } = await requestJson("api/images", { under, after, limit: PAGE_IMAGES }, { signal });
    const cards = images.map((image) => card(thumbnail(image, signal, { size: TILE_SIDE }), searchLink(image.id)));
    const empty = under
      ? state("No images in that folder", "Give its whole path, as it is on the server.")
      : state("The index is empty", "Fill it with: retrieve index FOLDER");
    $("#images").replaceChildren(
      cards.length ? html("ul", { class: "cards" }, cards) : empty,
      pager("library", after && { under }, next && { under, after: next }),
    );
  } catch (error) {
    showFailure($("#images"), "Cannot list the images", error, () => showLibrary({ under, after }));
  }
}

$("#folder").onsubmit = (event) => {
  event.preventDefault();
  location.hash = address("library", { under: event.target.elements.under.value });
};
