import re

import httpx
import pytest

from tests.gateway.belongings import operations


@pytest.mark.parametrize(
    ("path", "kind"),
    [("/", "text/html"), ("/console/app.js", "text/javascript"), ("/console/style.css", "text/css")],
)
def test_console_is_public_revalidated_and_confined_to_itself(stack, path, kind):
    reply = httpx.get(stack.url + path)

    assert reply.headers["Content-Type"].startswith(kind)
    assert reply.headers["Cache-Control"] == "no-cache"
    assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(
        reply.headers["Content-Security-Policy"].split("; ")
    )
    assert httpx.get(stack.url + path, headers={"If-None-Match": reply.headers["ETag"]}).status_code == 304


def test_only_the_static_folder_is_served(stack):
    assert httpx.get(f"{stack.url}/console/..%2Froutes.py").status_code == 404


def test_reference_has_every_operation_and_no_broken_link(stack):
    page = httpx.get(f"{stack.url}/docs").text

    shown = re.findall(r">([A-Z]+)</span>\s*<code>(/.*?)</code>", page)
    assert sorted(shown) == sorted(operations(stack.admin.get("/openapi.json")))
    for link in set(re.findall(r'(?:href|src)="(.*?)"', page)):
        assert f'id="{link[1:]}"' in page if link[0] == "#" else httpx.get(f"{stack.url}/{link}").is_success
