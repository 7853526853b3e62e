"""The layers of a target's `pack` and of a source's `unpack`."""

import codecs
import re
from contextlib import suppress
from typing import Any

from marshmallow import fields, validates_schema

from gateway.api.problems import invalid
from gateway.api.schemas import Document, OneOrSeveral, Tagged, by_tag, tag
from shared.definitions.fields import Line, Name, NameEncoding, Text, flag, labelled_choice
from shared.definitions.parsing import Json

MOST_LAYERS = 4
MOST_KEYS = 10

# Python has codecs that are no character sets too, such as unicode_escape and idna.
_CHARACTER_SETS = re.compile(r"ascii|utf-(8|16|32)|iso8859|cp\d|mac-|koi8|shift_jis|euc_|gb|big5|tis-620")


class Suffix(Text):
    longest = 32

    def clean(self, text: str) -> str:
        if not re.fullmatch(r"([\w.+~-]*[\w+~-])?", text):
            raise ValueError("May hold only letters, digits and . _ - + ~, and may not end in a dot.")
        return text


class Password(Text):
    longest = 99  # The most that 7-Zip takes for AES.

    def clean(self, text: str) -> str:
        if not text or not text.isprintable():
            raise ValueError("Must be one line, and not empty. To have no password, give null.")
        return text


class TextEncoding(Line):
    def clean(self, text: str) -> str:
        typed = super().clean(text).lower()
        with suppress(LookupError):
            if _CHARACTER_SETS.match(codecs.lookup(typed).name):
                return typed
        raise ValueError("Not an encoding. Write it like utf-8, windows-1252, utf-16 or, for EBCDIC, cp037.")


def _keys(about: str) -> OneOrSeveral:
    return OneOrSeveral(Name(), MOST_KEYS, load_default=None, about=about)


class _Named(Document):
    suffix = Suffix(
        load_default=None,
        about="The ending of the packed file's name, or of a detached signature's.",
        blank="the usual one",
        examples=[".enc"],
    )


class _Zip(Document):
    type = tag("zip", "Zip")
    has_password = fields.Boolean(
        metadata={"description": "True refuses to go without a password. False removes the stored one."}
    )
    password = Password(
        load_only=True, allow_none=True, about="Kept as a secret. An edit that leaves it out keeps it."
    )


class ZipLayer(_Zip, _Named):
    pass


class ZipUnpacking(_Zip):
    encoding = NameEncoding(about="Of the names that the zip does not mark as UTF-8.", blank="utf-8")


class GzipLayer(_Named):
    type = tag("gzip", "Gzip")


class TextLayer(_Named):
    type = tag("text", "Text")
    line_ends = labelled_choice(
        {"keep": "As they are", "crlf": "CRLF, as on Windows", "lf": "LF, as on Unix"}, load_default="keep"
    )
    from_ = TextEncoding(
        data_key="from",
        attribute="from",
        load_default="utf-8",
        about="The encoding to read, unless the file begins with a byte-order mark.",
        examples=["windows-1252"],
    )
    to = TextEncoding(
        load_default="utf-8",
        about="The encoding to write. A character that it lacks fails the file.",
        examples=["windows-1252"],
    )


class _PgpLayer(_Named):
    type = tag("pgp", "OpenPGP")
    detached = flag("The signature is a file of its own, beside the one that it signs.", load_default=False)

    @validates_schema
    def _is_whole(self, data: Json, **_: Any) -> None:
        if not (data["key"] or data.get("sign") or data.get("verify")):
            raise invalid("key", "Name a key. OpenPGP needs at least one.")
        if data["detached"] and data["key"]:
            raise invalid("key", "A detached signature encrypts nothing. Give the key a layer of its own.")
        if data["detached"] and data["suffix"] == "":
            raise invalid("suffix", "A detached signature needs a name of its own, so this can't be empty.")
        if data.get("allow_no_integrity") and not data["key"]:
            raise invalid("allow_no_integrity", "Only a layer that decrypts, with a key, has a use for this.")


class PgpPacking(_PgpLayer):
    key = _keys("The partner's key, to encrypt to. Each of several can open the file.")
    sign = Name(load_default=None, about="Your private key, to sign with.")
    armor = flag("Write text, not binary.", load_default=False)


class PgpUnpacking(_PgpLayer):
    key = _keys("Your private key, to decrypt with. Of several, any one will do.")
    verify = _keys("The partner's key, which must have signed the file. Of several, any one will do.")
    allow_no_integrity = flag(
        "Read old software's messages, in which only a signature can show a change.", load_default=False
    )


class PackSchema(Tagged):
    variants = by_tag(ZipLayer, GzipLayer, PgpPacking, TextLayer)


class UnpackSchema(Tagged):
    variants = by_tag(ZipUnpacking, GzipLayer, PgpUnpacking, TextLayer)
