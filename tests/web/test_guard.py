import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from retrieval import ArgumentError, Hits
from retrieval.web import create_app, lanes
from retrieval.web.access import Access
from tests.scenes import jpeg


def test_everything_but_the_health_check_needs_the_token(serve, index, library):
    client = serve(token="secret", writable=True)
    right = {"Authorization": "Bearer secret"}
    paths = client.get("/openapi.json", headers=right).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/api/health"]
    for method, path in [*routes, ("get", "/"), ("get", "/docs"), ("get", "/openapi.json")]:
        for given in (
            {},
            {"Authorization": "Bearer secre"},
            {"Authorization": "Basic secret"},
            {"Accept": "text/html"},
        ):
            response = client.request(method, path, headers=given)
            assert response.status_code == 401 and "1.jpg" not in response.text, (method, path)
    assert client.get("/api/health").status_code == client.get("/", headers=right).status_code == 200


def test_the_token_comes_from_the_environment(serve, monkeypatch):
    monkeypatch.setenv("RETRIEVAL_TOKEN", "secret")
    assert serve().get("/api/info").status_code == 401


def test_host_and_origin_must_be_our_own(serve):
    client = serve(allow_hosts=["Photos.example"], writable=True)
    own = str(client.base_url).rstrip("/")
    welcome = [{"Host": host} for host in ("localhost:1", "[::1]:1", "photos.example", "PHOTOS.example:8000")]
    welcome += [{"Origin": own}, {"Origin": "https://photos.example"}, {"Sec-Fetch-Site": "same-origin"}]
    foreign = [{"Host": host} for host in ("other.example", "localhost.other.example", "a@localhost", "192.0.2.1")]
    foreign += [
        {"Origin": origin} for origin in ("https://other.example", "null", "http://127.0.0.1:1", f"{own}.example")
    ]
    foreign += [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}]
    for headers in welcome:
        assert client.get("/api/info", headers=headers).status_code == 200, headers
    for headers in foreign:
        for response in (client.get("/api/info", headers=headers), client.put("/api/images", headers=headers)):
            assert response.status_code == 403 and "access-control-allow-origin" not in response.headers, headers


def test_a_link_from_another_site_opens_the_page_but_no_frame_does(serve):
    client, linked = serve(), {"Sec-Fetch-Site": "cross-site"}
    page = client.get("/", headers=linked | {"Sec-Fetch-Dest": "document"})
    assert page.status_code == 200 and "unsafe" not in page.headers["Content-Security-Policy"]
    assert client.get("/", headers=linked | {"Sec-Fetch-Dest": "iframe"}).status_code == 403


def test_a_users_own_server_does_not_serve_the_network_without_a_token():
    with pytest.raises(HTTPException, match="token"):
        Access(None, [], False).check_source(Headers({"host": "localhost"}), "192.0.2.1", False)
    for access in (Access("secret", [], False), Access(None, [], True)):
        access.check_source(Headers({"host": "192.0.2.1:8000"}), "192.0.2.1", False)


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP"])
def test_a_proxy_does_not_bring_the_network_in_without_a_token(serve, header):
    proxied = {header: "192.0.2.1", "Authorization": "Bearer secret"}
    servers = serve(), serve(token="secret"), serve(trust_network=True)
    assert [client.get("/api/info", headers=proxied).status_code for client in servers] == [403, 200, 200]


@pytest.mark.parametrize(
    "options", [{"token": "two words"}, {"max_upload": 0}, {"allow_hosts": ["*"]}, {"allow_hosts": ["http://a"]}]
)
def test_bad_settings_are_refused(index, options):
    with pytest.raises(ArgumentError):
        create_app(index, **options)


def test_the_upload_limit_holds_with_or_without_a_declared_length(serve):
    client = serve(max_upload=100_000)
    start = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert client.post("/api/query", files={"image": bytes(200_000)}).status_code == 413
    assert client.post("/api/query", content=iter([start, *[bytes(50_000)] * 9]), headers=headers).status_code == 413
    assert client.post("/api/preview", files={"image": jpeg(1)}).status_code == 200


def test_overload_is_answered_503_and_passes(serve, index, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(lanes, "WAITING_PLACES", 2)
    monkeypatch.setattr(index, "query", lambda *_, **__: release.wait(60) and Hits())
    client = serve(workers=1)

    def ask():
        return client.post("/api/query", files={"image": bytes(2_000_000)}, headers={"Connection": "close"})

    with ThreadPoolExecutor(8) as pool:
        answers = as_completed([pool.submit(ask) for _ in range(8)])
        refused = [next(answers).result() for _ in range(5)]
        assert client.get("/api/health").status_code == client.get("/api/info").status_code == 200
        release.set()
        assert [answer.result().status_code for answer in answers] == [200] * 3
    assert {(response.status_code, response.headers["Retry-After"]) for response in refused} == {(503, "1")}
    assert ask().status_code == 200
