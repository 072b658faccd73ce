import asyncio
import io
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
from fastapi import FastAPI
from PIL import Image

import retrieval
from retrieval.web import create_app
from tests.picture_files import dng, encoded, oriented, ramps
from tests.scenes import edited, fill, jpeg, scene, write

EDIT = encoded(edited(1), "PNG")


def ids(response):
    return [hit["id"] for hit in response.raise_for_status().json()["results"]]


def test_a_query_answers_as_the_library_does(serve, index, library):
    answer = serve().post("/api/query", files={"image": ("mine.png", EDIT)}).json()
    expected = json.loads(json.dumps([hit.to_json() for hit in index.query(EDIT)]))
    assert answer == {"query": "mine.png", "results": expected, "warnings": []}
    assert [hit["id"] for hit in expected] == [library["1.jpg"]]


def test_options_come_in_the_url_or_in_the_form(serve, index, library, photos):
    client, own = serve(), library["0.jpg"]
    index.set_metadata(library["edit.tif"], {"price": 4})
    assert ids(client.post("/api/query", data={"id": own})) == [library["twin.jpg"], library["edit.tif"]]
    for place in ("params", "data"):
        options = {"id": own, "top": 1, "skip-self": "true", "effort": "fast"}
        assert ids(client.post("/api/query", **{place: options})) == [library["twin.jpg"]]
    assert ids(client.post("/api/query", data={"id": own, "where": '{"price": 4}'})) == [library["edit.tif"]]
    assert ids(client.post("/api/query", data={"id": own, "under": str(photos / "other")})) == []


def test_a_region_finds_a_detail_with_its_points(serve, library):
    client = serve()
    collage = {"image": encoded(np.hstack([scene(1), scene(2)]), "PNG")}
    region = {"region": "400,0,400,300"}
    assert ids(client.post("/api/query", params=region, files=collage)) == [library["2.jpg"]]
    answer = client.post("/api/evidence", params=region | {"target": library["2.jpg"]}, files=collage).json()
    shifts = np.subtract(answer["query_points"], answer["points"])
    assert len(shifts) > 20 and np.median(shifts, 0) == pytest.approx([400, 0], abs=0.5)
    given = {"target": library["2.jpg"], "homography": "[[1, 0, -400], [0, 1, 0], [0, 0, 1]]"}
    assert len(client.post("/api/evidence", params=region | given, files=collage).json()["points"]) > 20
    for wrong in "[[1, 0, 0]]", '"text"':
        assert client.post("/api/evidence", params=given | {"homography": wrong}, files=collage).status_code == 400


@pytest.mark.parametrize(
    "bad",
    [
        "top=0",
        "top=x",
        "top=99999",
        "top=1&top=2",
        "effort=most",
        "region=1,2",
        "region=nan,0,9,9",
        "region=900,0,9,9",
        "where=[",
        "where=[1]",
        "all=maybe",
        "id=also",
        "path=1.jpg",
        "under=%00",
    ],
)
def test_a_bad_option_is_400(serve, bad):
    response = serve().post(f"/api/query?{bad}", files={"image": EDIT})
    assert (response.status_code, list(response.json())) == (400, ["error"])


def test_each_other_mistake_has_its_status(serve, library):
    client = serve()
    responses = [
        (400, client.post("/api/query")),
        (400, client.post("/api/query", data={"image": library["0.jpg"]})),
        (400, client.post("/api/query", content=b"x", headers={"Content-Type": "multipart/form-data; boundary=b"})),
        (400, client.post("/api/match", files={"a": EDIT})),
        (400, client.post("/api/match?method=magic", files={"a": EDIT, "b": EDIT})),
        (403, client.put("/api/images", files={"image": EDIT})),
        (403, client.delete("/api/images", params={"id": library["0.jpg"]})),
        (404, client.post("/api/query?id=nothing")),
        (404, client.get("/api/nothing")),
        (413, client.post("/api/query", files={"image": b"P5 40000 40000 255 "})),
        (415, client.post("/api/query", files={"image": b"just words"})),
        (415, client.post("/api/query", files={"image": b""})),
    ]
    assert [(r.status_code, list(r.json())) for _, r in responses] == [(status, ["error"]) for status, _ in responses]


def test_match_compares_two_uploads(serve):
    hit = serve().post("/api/match", files={"a": EDIT, "b": ("b.jpg", jpeg(1))}).json()
    assert (hit["id"], hit["verified"]) == ("b.jpg", True)
    assert np.allclose(hit["homography"], retrieval.match(EDIT, jpeg(1)).homography)


def test_match_takes_the_commands_options(serve):
    options = {"method": "greedy", "features": "harris", "effort": "fast"}
    hit = serve().post("/api/match", params=options, files={"a": EDIT, "b": jpeg(1)}).json()
    assert hit["inliers"] == retrieval.match(EDIT, jpeg(1), **options).inliers


def test_an_image_is_added_shown_found_and_removed(serve, photos):
    client, named = serve(writable=True), {"id": "shop/sku 17"}
    assert client.put("/api/images", params=named, files={"image": jpeg(1)}, data={"metadata": "[4]"}).json() == named
    (hit,) = client.post("/api/query", files={"image": EDIT}).json()["results"]
    assert (hit["id"], hit["metadata"]) == (named["id"], [4])
    assert Image.open(io.BytesIO(client.get("/api/thumbnail", params=named).content)).size == (400, 300)
    assert client.put("/api/images", files={"image": jpeg(2)}, data={"metadata": "NaN"}).status_code == 400
    assert client.delete("/api/images?id=shop").status_code == 404
    assert client.delete("/api/images", params=named).status_code == 200
    assert client.get("/api/info").json()["images"] == 0


def test_the_list_comes_in_pages_and_follows_other_processes(serve, retrieve, photos):
    client, paths = serve(), fill(photos, range(7))
    assert client.get("/api/images").json() == {"images": [], "next": None, "total": 0}
    retrieve("index", photos)
    pages = [client.get("/api/images?limit=3").json()]
    while pages[-1]["next"]:
        pages.append(client.get("/api/images", params={"limit": 3, "after": pages[-1]["next"]}).json())
    assert [[image["id"] for image in page["images"]] for page in pages] == [paths[:3], paths[3:6], paths[6:]]
    assert client.get("/api/images?limit=3&offset=3").json() == pages[1]


def test_only_the_bytes_that_were_indexed_are_shown(serve, library, photos):
    client = serve(writable=True)

    def outcome(id):
        response = client.get("/api/thumbnail", params={"id": id})
        return 200 if response.is_success else (response.status_code, response.json().get("reason"))

    private = write(photos / "private.jpg", jpeg(9))
    assert outcome(private) == outcome(f"{photos}/./1.jpg") == (404, None)
    client.put("/api/images", params={"id": private, "thumbnail": False}, files={"image": jpeg(9)})
    assert outcome(private) == (404, "not_kept")
    assert outcome(library["1.jpg"]) == outcome(library["2.jpg"]) == 200
    os.remove(library["1.jpg"])
    os.replace(private, library["2.jpg"])
    assert [outcome(library["1.jpg"]), outcome(library["2.jpg"])] == [(404, "gone"), (404, "changed")]


def test_pictures_are_rendered_upright_without_metadata(serve, index, photos):
    client = serve()
    for name, data in {"a.jpg": oriented(ramps(640, 480), "JPEG", 6), "b.dng": dng(ramps(640, 480), 8)}.items():
        id = index.add(write(photos / name, data))
        preview = client.post("/api/preview?size=200", files={"image": data})
        assert (preview.headers["X-Width"], preview.headers["X-Height"]) == ("640", "480")
        for response in (preview, client.get("/api/thumbnail", params={"id": id, "size": 200})):
            image = Image.open(io.BytesIO(response.content))
            assert (image.format, image.size, dict(image.getexif())) == ("JPEG", (200, 150), {})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_makes_the_round_trip(serve, index, photos):
    client, path = serve(), index.add(write(photos / os.fsdecode(b"caf\xe9 +&\n.jpg"), jpeg(1)))
    assert ids(client.post("/api/query", files={"image": EDIT})) == [path]
    assert client.get(f"/api/thumbnail?id={quote(os.fsencode(path))}").status_code == 200


def test_put_leaves_the_metadata_unless_some_is_sent(serve, index):
    client = serve(writable=True)
    for seed, (sent, kept) in enumerate([("[4]", [4]), (None, [4]), ("null", None)]):
        client.put("/api/images?id=sku", files={"image": jpeg(seed)}, data=sent and {"metadata": sent})
        assert (index.get("sku").size, index.get("sku").metadata) == (len(jpeg(seed)), kept)


def test_put_says_when_a_picture_has_no_features_or_is_damaged(serve):
    client, pictures = serve(writable=True), [jpeg(1), encoded(Image.new("L", (90, 90)), "PNG"), jpeg(1)[:-500]]
    answers = [client.put("/api/images", content=data).json().get("warnings") for data in pictures]
    assert answers == [None, ["no_features"], ["damaged"]]


def test_openapi_describes_the_routes(serve, index):
    schema = serve().get("/openapi.json").json()
    paths, records = schema["paths"], schema["components"]["schemas"]
    assert set(paths["/api/images"]) == {"get", "put", "patch", "delete"}
    assert set(records["Record"]["properties"]) == set(index.get(index.add(jpeg(1))).to_json())
    query = paths["/api/query"]["post"]
    assert {"id", "top", "all", "region", "under", "effort"} <= {one["name"] for one in query["parameters"]}
    form = query["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert "image" in records[form["$ref"].rpartition("/")[2]]["properties"]


def test_the_app_can_be_mounted_in_another(serve, index):
    outer = FastAPI()
    outer.mount("/photos", create_app(index.path, token="secret"))
    client = serve(outer)
    assert [client.get(f"/photos/api/{name}").status_code for name in ("health", "info")] == [200, 401]
    assert client.head("/photos/api/health").status_code == 200
    client.headers["Authorization"] = "Bearer secret"
    assert client.get("/photos/api/info").json()["images"] == 0
    assert "/photos/docs" in client.get("/photos/api/nothing").json()["error"]
    assert client.get("/photos/openapi.json").json()["servers"] == [{"url": "/photos"}]


def test_options_in_a_json_body_are_refused_with_advice(serve, library):
    response = serve().post("/api/query", params={"id": library["0.jpg"]}, json={"where": {"price": 4}})
    assert (response.status_code, "-F image=@" in response.json()["error"]) == (400, True)


@pytest.mark.parametrize("kind", [None, "image/png", "application/x-www-form-urlencoded"])
def test_a_picture_may_be_the_whole_body(serve, library, kind):
    client, bare = serve(writable=True), {"content": EDIT, "headers": {"Content-Type": kind} if kind else {}}
    assert ids(client.post("/api/query?top=1", **bare)) == [library["1.jpg"]]
    assert client.put("/api/images", params={"id": "sku", "metadata": "[4]"}, **bare).json() == {"id": "sku"}
    assert client.get("/api/image?id=sku").json()["metadata"] == [4]


def test_several_pictures_are_searched_for_in_one_call(serve, library):
    client, files = serve(), [("image", file) for file in [("a", EDIT), ("b", b"words"), ("c", jpeg(2))]]
    a, b, c = client.post("/api/query", files=files).json()
    assert [a, c] == [client.post("/api/query", files=[file]).json() for file in files[::2]]
    assert (b["query"], "not a picture" in b["error"]) == ("b", True)
    assert client.post("/api/query?many=true", files=files[:1]).json() == [a]
    stored, unknown = client.post("/api/query", data={"id": [library["0.jpg"], "nothing"]}).json()
    assert (len(stored["results"]), list(unknown)) == (2, ["query", "error"])


def test_several_pictures_are_added_in_one_call(serve, index):
    client, files = serve(writable=True), [("image", data) for data in (jpeg(1), b"words", jpeg(2))]
    assert client.put("/api/images", files=files, data={"id": ["a", "b"]}).status_code == 400 and not len(index)
    a, b, c = client.put("/api/images", files=files, data={"id": list("abc"), "metadata": list("123")}).json()
    assert (a, "not a picture" in b["error"], c) == ({"id": "a"}, True, {"id": "c"})
    assert [(record.id, record.metadata) for record in index.records()] == [("a", 1), ("c", 3)]


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        ({"a": 1, "b": 2}, {"a": 3, "b": None, "c": [None]}, {"a": 3, "c": [None]}),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": None, "d": {"e": None}}}, {"a": {"c": 2, "d": {}}}),
        ({"a": None}, {"b": 1}, {"a": None, "b": 1}),
        ([1], {"a": 1}, {"a": 1}),
        ({"a": 1}, [2], [2]),
        ({"a": 1}, None, None),
    ],
)
def test_a_patch_is_merged_into_the_metadata(serve, index, before, patch, after):
    index.add(jpeg(1), "sku", before)
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    answer = serve(writable=True).patch("/api/images?id=sku", content=json.dumps(patch), headers=as_curl_sends_it)
    assert answer.json()["metadata"] == index.get("sku").metadata == after


def test_patches_at_the_same_time_all_count_and_a_bad_one_does_not(serve, index):
    client, url = serve(writable=True, workers=4), f"/api/images?id={index.add(jpeg(1), 'sku')}"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: client.patch(url, json={key: 1}), "abcdefghijklmnop"))
    refused = [client.patch(url, content=body) for body in ("", "{", '{"a": NaN}')]
    refused += [client.patch(f"{url}2", json={}), serve().patch(url, json={"a": None})]
    assert [response.status_code for response in refused] == [400, 400, 400, 404, 403]
    assert index.get("sku").metadata == dict.fromkeys("abcdefghijklmnop", 1)


@pytest.mark.parametrize("ending", [b"", b"\r\n", b"\r\n--b", b"\r\n--b\r\n"])
def test_a_form_without_its_closing_boundary_changes_nothing(serve, index, ending):
    client, part = serve(writable=True), b'--b\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s'
    parts = part % (b"image", b'; filename="a"', jpeg(1)) + b"\r\n" + part % (b"id", b"", b"sku")
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    cut = client.put("/api/images", content=parts + ending, headers=headers)
    assert (cut.status_code, "closing boundary" in cut.json()["error"], len(index)) == (400, True, 0)
    assert client.put("/api/images", content=parts + b"\r\n--b--", headers=headers).json() == {"id": "sku"}


def test_a_wrong_route_or_method_points_to_the_list_of_routes(serve, library):
    for path, status in (("/query", 404), ("/api/query", 405)):
        response = serve().get(path)
        assert (response.status_code, "/docs" in response.json()["error"]) == (status, True)


def test_the_schema_names_the_token(serve):
    schema = serve().get("/openapi.json").json()
    assert [scheme["scheme"] for scheme in schema["components"]["securitySchemes"].values()] == ["bearer"]
    assert schema["paths"]["/api/query"]["post"]["security"] == [{"token": []}]


def test_a_chunked_body_that_is_no_form_is_refused(serve):
    response = serve().request("GET", "/api/images", content=iter([b'{"limit": 1}']))
    assert (response.status_code, "not a form" in response.json()["error"]) == (400, True)


def test_a_plain_form_is_read_as_a_url_is(serve, index):
    index.add(b"P5 2 2 255\n\0\0\0\0", "été")
    client, as_curl_sends_it = serve(), {"Content-Type": "application/x-www-form-urlencoded"}
    for body in ("id=été".encode(), b"id=%C3%A9t%C3%A9"):
        assert client.request("GET", "/api/image", content=body, headers=as_curl_sends_it).json().get("id") == "été"
    too_long = client.request("GET", "/api/image", content=b"id=" + b"x" * 2**21, headers=as_curl_sends_it)
    assert too_long.status_code == 400


def test_an_app_serves_again_after_it_was_shut_down(serve, index):
    async def start_and_stop():
        async with app.router.lifespan_context(app):
            pass

    app = create_app(index)
    asyncio.run(start_and_stop())
    assert serve(app).get("/api/info").json()["images"] == 0


def test_a_region_outside_one_of_several_pictures_stops_no_other(serve, library):
    client = serve()
    files = [("image", encoded(scene(1, size), "PNG")) for size in ((64, 64), (400, 300))]
    small, large = client.post("/api/query?region=100,100,200,150", files=files).json()
    assert "outside the picture" in small["error"] and "results" in large
    for wrong in ("region=1,1,0,0", "where=4", "under=%00"):
        assert client.post(f"/api/query?{wrong}", files=files).status_code == 400
