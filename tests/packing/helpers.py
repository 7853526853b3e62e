import io
import random
import zipfile
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from shared.crypto.openpgp_keys import Key
from shared.definitions.layers import LayerSpec
from shared.errors import FileFailure
from transfer_worker.packing import Layer, pack, unpack

CONTENT = random.Random(1).randbytes(600_000)


def layer(type, key=(), signer=(), armor=False, password=None, **spec):
    """`key` and `signer` are each one key or several."""
    keys, signers = ((each,) if isinstance(each, Key) else tuple(each or ()) for each in (key, signer))
    return Layer(LayerSpec(type=type, armor=armor, **spec), keys, signers, password)


def packed(layers, content=CONTENT, name="a.csv", raise_if_stopped=lambda: None):
    parts = []
    pack(layers, name, io.BytesIO(content), SimpleNamespace(write=parts.append), raise_if_stopped)
    return b"".join(parts)


def unpacked(layers, content, path="in/a.csv.pgp", raise_if_stopped=lambda: None):
    files = {}

    def create(path):
        return nullcontext(files.setdefault(path, io.BytesIO()))

    unpack(layers, path, io.BytesIO(content), create, raise_if_stopped)
    return {path: file.getvalue() for path, file in files.items()}


def refusal(action, *arguments):
    """As `code: message`."""
    with pytest.raises(FileFailure) as caught:
        action(*arguments)
    return f"{caught.value.code}: {caught.value}"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()
