"""The TLS context for every server whose certificate we check."""

import ssl
from pathlib import Path


def client_context(ca_file: Path | str | None = None, ca_text: str | None = None) -> ssl.SSLContext:
    """Trusts `ca_file` or `ca_text`, or else the system's store. Raises OSError if the file can't be used."""
    context = ssl.create_default_context(cafile=ca_file, cadata=ca_text)
    # Python's own flags changed in 3.13. It began to trust a named issuing CA without its root, which we
    # keep, and to refuse a CA with no key usage, as `openssl req -x509` makes them, which we don't.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
