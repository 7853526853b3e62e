"""Applies a list of layers to a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from shared.crypto.chunks import Chunks
from shared.crypto.openpgp_keys import Key
from shared.definitions.layer_names import suffix, unpacked_path
from shared.definitions.layers import LayerSpec
from shared.endpoints.endpoint import StopCheck, Writable
from shared.errors import Code, FileFailure
from transfer_worker.packing import gzips, text, zips
from transfer_worker.packing.limits import Allowance
from transfer_worker.packing.openpgp import Keyring
from transfer_worker.packing.streams import read_chunks, size_of, spooled


@dataclass(frozen=True)
class Layer:
    """A layer with the keys and the password that its spec names."""

    spec: LayerSpec
    keys: tuple[Key, ...] = ()
    signers: tuple[Key, ...] = ()
    """The one that signs when packing. When unpacking, one of them must have signed."""
    password: str | None = field(default=None, repr=False)
    keyring: Keyring | None = field(default=None, repr=False, compare=False, kw_only=True)
    """Set by `prepared`."""

    def __post_init__(self) -> None:
        if (self.spec.type == "pgp") != bool(self.keys or self.signers):
            raise ValueError("A pgp layer, and no other, has keys, signers or both.")


@contextmanager
def prepared(layers: Iterable[Layer]) -> Iterator[list[Layer]]:
    """The same layers, which load their keys once for any number of files. For one thread at a time."""
    with ExitStack() as stack:
        yield [
            replace(
                layer, keyring=stack.enter_context(closing(Keyring(layer.spec, layer.keys, layer.signers)))
            )
            if layer.spec.type == "pgp" and not layer.keyring
            else layer
            for layer in layers
        ]


def changes_bytes(layers: Iterable[Layer]) -> bool:
    """Whether `pack` has anything to do."""
    return any(not layer.spec.detached for layer in layers)


def sign_detached(layers: Iterable[Layer], content: BinaryIO, raise_if_stopped: StopCheck) -> bytes:
    """The detached layer's signature of the packed file. Signing twice need not give the same bytes."""
    content.seek(0)
    with prepared(layer for layer in layers if layer.spec.detached) as (layer,):
        assert layer.keyring
        return layer.keyring.sign_detached(content, raise_if_stopped)


def verify_detached(
    layers: Iterable[Layer], path: str, content: BinaryIO, signature: BinaryIO, raise_if_stopped: StopCheck
) -> None:
    """Raise FileFailure unless the detached layer accepts this signature of the file."""
    content.seek(0)
    with prepared(layer for layer in layers if layer.spec.detached) as (layer,):
        assert layer.keyring
        layer.keyring.verify_detached(path, content, signature, raise_if_stopped)


def pack(
    layers: Sequence[Layer], name: str, source: BinaryIO, destination: Writable, raise_if_stopped: StopCheck
) -> None:
    """Needs a layer that changes bytes. Packing the same file twice need not give the same bytes."""
    source.seek(0)
    with (
        prepared(each for each in layers if not each.spec.detached) as (layer, *later),
        closing(_pack_layer(layer, name, source, raise_if_stopped)) as chunks,
    ):
        if later:
            with spooled(_stoppable(chunks, raise_if_stopped)) as packed:
                pack(later, name + suffix([layer.spec]), packed, destination, raise_if_stopped)
        else:
            for chunk in _stoppable(chunks, raise_if_stopped):
                destination.write(chunk)


def unpack(
    layers: Sequence[Layer],
    path: str,
    source: BinaryIO,
    create: Callable[[str], AbstractContextManager[Writable]],
    raise_if_stopped: StopCheck,
) -> None:
    """Needs at least one layer. Nothing that was written may be trusted until the whole call returns.

    A detached layer passes the file on as it is, so call `verify_detached` first.
    """
    size, created = size_of(source), set()

    def descend(steps: list[tuple[Layer, Allowance]], outer_path: str, outer: BinaryIO) -> None:
        (layer, allowance), *later = steps
        for inner_path, chunks in _unpack_layer(layer, outer_path, outer, allowance, raise_if_stopped):
            with closing(chunks):
                counted = _counting(_stoppable(chunks, raise_if_stopped), allowance)
                if later:
                    with spooled(counted) as inner:
                        descend(later, inner_path, inner)
                    continue
                if inner_path in created:
                    raise FileFailure(Code.BAD_ARCHIVE, f"{path} holds {inner_path} twice.")
                created.add(inner_path)
                with create(inner_path) as destination:
                    for chunk in counted:
                        destination.write(chunk)

    with prepared([layer for layer in layers if not layer.spec.detached] or layers) as ready:
        descend([(layer, Allowance(path, size)) for layer in ready], path, source)


def _pack_layer(layer: Layer, name: str, source: BinaryIO, raise_if_stopped: StopCheck) -> Chunks:
    if layer.keyring:
        return layer.keyring.seal(name, source, raise_if_stopped)
    if layer.spec.type == "zip":
        return zips.write_zip(name, source, layer.password)
    if layer.spec.type == "text":
        return text.convert(name, source, layer.spec)
    return gzips.write_gzip(source)


def _unpack_layer(
    layer: Layer, path: str, source: BinaryIO, allowance: Allowance, raise_if_stopped: StopCheck
) -> Iterable[tuple[str, Chunks]]:
    spec = layer.spec
    if spec.type == "zip":
        return zips.read_zip(path, source, spec.encoding, layer.password, allowance, raise_if_stopped)
    if spec.detached:
        chunks = read_chunks(source)
    elif layer.keyring:
        chunks = layer.keyring.unseal(path, source, allowance, raise_if_stopped)
    elif spec.type == "text":
        chunks = text.convert(path, source, spec)
    else:
        chunks = gzips.read_gzip(path, source, raise_if_stopped)
    return [(unpacked_path([spec], path), chunks)]


def _stoppable(chunks: Iterable[bytes], raise_if_stopped: StopCheck) -> Iterator[bytes]:
    for chunk in chunks:
        raise_if_stopped()
        if chunk:
            yield chunk


def _counting(chunks: Iterable[bytes], allowance: Allowance) -> Iterator[bytes]:
    for chunk in chunks:
        allowance.spend(len(chunk))
        yield chunk
