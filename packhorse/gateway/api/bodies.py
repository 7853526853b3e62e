"""A request's raw body, streamed."""

from collections.abc import Iterator

from flask import request

from packhorse.gateway.api.problems import Problem

BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

_PIECE = 1 << 20
_PATIENCE_SECONDS = 120


def raw_body() -> Iterator[bytes]:
    """Raises a `Problem` in place of ending, if the body is not whole."""
    declared, received = request.content_length, 0
    if declared is None and "chunked" not in request.headers.get("Transfer-Encoding", "").lower():
        raise Problem(411, "Send a Content-Length, or a chunked body.")
    if request.mimetype == "multipart/form-data":
        raise Problem(415, "Send the file itself as the body, not a form. With curl, use -T FILE.")
    if request.content_encoding not in (None, "identity"):
        raise Problem(415, "Send the file as it is, with no Content-Encoding.")
    request.environ["gunicorn.socket"].settimeout(_PATIENCE_SECONDS)  # A silent client would keep its thread.
    try:
        while piece := request.environ["wsgi.input"].read(_PIECE):
            received += len(piece)
            yield piece
    except OSError:
        raise Problem(400, "The body broke off.") from None
    if declared not in (None, received):
        raise Problem(400, f"The body broke off after {received} of {declared} bytes.")
