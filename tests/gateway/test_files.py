import hashlib
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest


@pytest.mark.parametrize("chunked", [False, True])
def test_upload_is_recorded_as_a_pickup_and_downloads_unchanged(api, chunked):
    job, content, name = api.job(), bytes(range(256)) * 12_000, 'Zürich "50%" #1.html'

    file = api.upload(job, quote(name), iter([content[:99], content[99:]]) if chunked else content)

    assert (file["name"], file["size"], file["sha256"]) == (
        name,
        len(content),
        hashlib.sha256(content).hexdigest(),
    )
    [run] = api.runs(job)
    assert (run["id"], run["kind"], run["status"], run["bytes"]) == (
        file["run_id"],
        "pickup",
        "succeeded",
        len(content),
    )
    assert api.get("/files", job_id=job["id"], name=name)["items"] == [file]
    download = api.http.get(f"/files/{file['id']}/content")
    assert (download.content, download.headers["Content-Type"]) == (content, "application/octet-stream")
    assert download.headers["Content-Disposition"].startswith("attachment")


def test_uploads_with_one_key_make_one_file(stack, api):
    job, key, before = api.job(), {"Idempotency-Key": "batch-7"}, stack.stored_copies()

    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(lambda _: api.upload(job, "a.txt", headers=key), range(4)))

    assert api.files(job) * 4 == files
    assert "Idempotency-Key" in api.upload(job, "a.txt", b"other", 422, headers=key)["errors"]
    assert len(stack.stored_copies() - before) == 1


@pytest.mark.parametrize(
    "framing", ["Content-Length: 100\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"]
)
def test_upload_that_breaks_off_leaves_nothing(stack, api, framing):
    job, before = api.job(), stack.stored_copies()
    head = (
        f"PUT /api/v1/jobs/{job['id']}/files/a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {api.token}\r\n"
    )

    with socket.create_connection(("127.0.0.1", api.http.base_url.port)) as client:
        client.sendall((head + framing).encode())
        client.shutdown(socket.SHUT_WR)
        assert client.recv(100).startswith(b"HTTP/1.1 400")

    assert (api.files(job), stack.stored_copies()) == ([], before)


@pytest.mark.parametrize(
    "name", ["%2e%2e", "a%00", "a%0Ab", "..%5Ca", "%E9", "x" * 256], ids=lambda name: name[:8]
)
def test_upload_under_a_bad_name_is_refused(api, name):
    assert "name" in api.upload(api.job(), name, status=422)["errors"]


def test_upload_needs_an_active_upload_job_and_a_raw_body(api, folder):
    api.upload(api.job(active=False), "a.txt", status=409)
    api.upload(api.job(folder.source()), "a.txt", status=409)
    api.upload(api.job(), "a.txt", None, 415, files={"file": b"content"})


def test_only_a_waiting_file_can_be_skipped(api, folder):
    job = api.job(targets=[folder.target(schedule={"type": "manual"})])
    path = f"/files/{api.upload(job, 'a.txt')['id']}/skip"

    api.post(path, {"target": "nobody"}, 422)
    assert api.post(path, {"target": "bank"}, 200)["deliveries"][0]["status"] == "skipped"
    api.post(path, {"target": "bank"}, 409)

    assert (api.run(job, target="bank")["files"], folder.contents()) == (0, {})
