"""The two pages, each one document with its style and scripts inside.

A browser cannot send a token with a <script> or a <link>, and a cookie would reach every port of the host. So a page
holds nothing of the library, needs no second request to run, and fetches all else with the token in a header.
"""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from retrieval.reports.markup import theme
from retrieval.web.guard import CHALLENGE

APP_SCRIPTS = ("dom", "api", "pictures", "region", "compare", "search", "library", "duplicates", "main")
DOCS_SCRIPTS = ("dom", "api", "docs")


@dataclass(frozen=True)
class Page:
    html: str
    policy: str

    @classmethod
    def build(cls, template: str, scripts: Sequence[str], **values: Any) -> "Page":
        style = theme() + _read("page.css")
        script = "\n".join(_read(f"{name}.js") for name in scripts)
        templates = jinja2.Environment(loader=jinja2.PackageLoader("retrieval.web"), autoescape=True)
        html = templates.get_template(template).render(style=Markup(style), script=Markup(script), **values)
        policy = (
            f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src blob: data:; "
            "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )
        return cls(html, policy)

    def response(self, has_token: bool) -> HTMLResponse:
        headers = {"Content-Security-Policy": self.policy} | ({} if has_token else CHALLENGE)
        return HTMLResponse(self.html, 200 if has_token else 401, headers)


def _read(name: str) -> str:
    return (files("retrieval.web") / "static" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
