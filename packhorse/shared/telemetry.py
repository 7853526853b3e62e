"""Logging."""

import logging


def configure_logging(service: str) -> None:
    logging.basicConfig(level=logging.INFO, format=f"%(asctime)s {service} %(levelname)s %(message)s")
    # These log a traceback or a URL for each failure that we report ourselves, and a URL may be a secret.
    for library in ("pika", "paramiko", "httpx", "psycopg"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
