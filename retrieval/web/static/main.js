// The address decides what is shown, so Back, Forward and bookmarks work.

const VIEWS = { search: showSearch, library: showLibrary, duplicates: showDuplicates };

function readAddress() {
  const [name, values] = location.hash.slice(1).split("?");
  const view = Object.hasOwn(VIEWS, name) ? name : "search";
  try {
    return [view, { ...JSON.parse(decodeURIComponent(values)) }];
  } catch {
    return [view, {}];
  }
}

async function showTotals() {
  const info = await requestJson("api/info").catch(() => null); // the view tells of failures
  if (!info) return;
  $("#total").textContent = count(info.images, "image");
  $("#no-images").hidden = info.images > 0;
  $("#folders").replaceChildren(...info.folders.map(({ path }) => html("option", { value: path })));
}

function showView() {
  takeTokenFromAddress();
  const [view, values] = readAddress();
  $("#compare").close();
  for (const cancel of [newQuery, newSearch, newListing, newGrouping]) cancel();
  $("nav [aria-current]")?.removeAttribute("aria-current");
  fill($(`nav a[href^="#${view}"]`), { href: view === "search" ? address(view, values) : `#${view}`, "aria-current": "page" }, []);
  for (const name of Object.keys(VIEWS)) $(`#${name}`).hidden = name !== view;
  scrollTo(0, 0);
  VIEWS[view](values);
  showTotals();
}

addEventListener("hashchange", showView);
addEventListener("signin", showView);
showView();
