"""Fills, saves, reopens and clears every field of every definition's form, and compares with the API.

The fields are found in the page, and the settings in the OpenAPI document. A new field needs a line in
`SAMPLES` only if its schema has no example that can be saved.
"""

import json
import re
from collections import Counter

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from playwright.sync_api import expect

from tests.console.controls import controls, set_controls
from tests.console.looking import visit
from tests.support.certificates import Certificate
from tests.support.gnupg import GnuPG
from tests.support.stack import Stack
from tests.support.vsftpd import client_certificate

# By the end of a field's path: the text to type, or that text and what the API then has.
SAMPLES = {
    "name": "sample",
    "source.name": "data.txt",
    "email": "dana@example.com",
    "notify_also": "dana@example.com\nmia@example.com",
    "timezone": "America/Chicago",
    "starts_at": "2031-03-03T06:00",
    "ends_at": "2032-06-30",
    "holidays.calendar": "ECB",
    "give_up_after": "2d",
    "targets.0.retry.give_up_after": ("never", None),
    "backoff": ("1.5", 1.5),
    "max_attempts": ("7", 7),
    "max_delay": "2h",
    "move_to": "archive/",
    "encoding": "windows-1252",
    "delimiter": ("tab", "\t"),
    "quote": ("none", ""),
    "escape": "\\",
    "columns": ("type = kind\nOrder No = order_id", {"Order No": "order_id", "type": "kind"}),
    "trailer.count": ("2", 2),
    "trailer.sum.field": ("3", 3),
    "host": "127.0.0.1",
    "host_keys": "SHA256:" + "A" * 43,
    "certificate_sha256": "ab" * 32,
    "secret": "whsec_" + "A" * 44,
    "passphrase": "sesame",
}
FIXED_WIDTH = {
    "fields": (
        "id 2 6\nnet amount 8 12 2",
        [
            {"name": "id", "start": 2, "width": 6, "scale": 0},
            {"name": "net amount", "start": 8, "width": 12, "scale": 2},
        ],
    ),
    "trailer.count": ("4 6", {"start": 4, "width": 6}),
    "trailer.sum.field": ("10 12", {"start": 10, "width": 12}),
}
SFTP = {"type": "sftp", "host": "127.0.0.1", "username": "dana", "password": "sesame"}
# Only one way of logging in can be saved at a time: what to type, what to tick, and what to leave blank.
BUCKET_LOGINS = {
    "s3": [({"access_key_id": "dana", "secret_access_key": "sesame"}, {"host_credentials": False}, [])],
    "azure_blob": [
        ({"account_key": "c2VzYW1l"}, {"host_credentials": False}, ["sas_token"]),
        ({}, {"host_credentials": True}, ["account_key", "sas_token"]),
    ],
}
# A button adds an item to each of these.
LISTS = ("checks", "targets")
MADE_BY_THE_SERVER = {"id", "endpoint_id", "next_run_at", "next_since"}
# These have buttons and a page of their own, which test_partner_setup.py tries.
MAKING_KEYS = {("Key", "generate"), ("NewSshKey", "generate"), ("NewSshKey", "replace")} | {
    ("NewKey", name) for name in ("user_id", "bits", "expires_after", "replace")
}


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("fields"), *servers, ["gateway"]) as stack:
        yield stack


@pytest.fixture(scope="module")
def pgp_key(tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        gpg.generate("ours")
        return gpg.private("ours")


def read(document, path):
    for key in path.split("."):
        document = document and document[int(key) if isinstance(document, list) else key]
    return document


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(each) for key, each in value.items() if key not in MADE_BY_THE_SERVER}
    return [comparable(each) for each in value] if isinstance(value, list) else value


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


class Schemas:
    def __init__(self, api):
        self._all = api.get("/openapi.json")["components"]["schemas"]

    def _objects(self, schema):
        """The names of the objects that a value may be, or be a list of."""
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            return [name] if "properties" in self._all[name] else self._objects(self._all[name])
        inner = [*schema.get("oneOf", []), *schema.get("anyOf", []), *filter(None, [schema.get("items")])]
        return [name for each in inner for name in self._objects(each)]

    def settings(self, schema):
        """Each writable (object, field) within the schema."""
        for name in self._objects(schema):
            for key, inner in self._all[name]["properties"].items():
                if not inner.get("readOnly"):
                    yield name, key
                    yield from self.settings(inner)

    def along(self, schema, path, typed):
        """Each step of a path as (object, field, its schema, is it required), by the chosen types."""
        keys = path.split(".")
        for position, key in enumerate(keys):
            if not key.isdigit():
                names, chosen = self._objects(schema), typed.get(".".join([*keys[:position], "type"]))
                name = next((each for each in names[1:] if self._is_type(each, chosen)), names[0])
                schema = self._all[name]["properties"][key]
                yield name, key, schema, key in self._all[name].get("required", ())

    def _is_type(self, name, type):
        return self._all[name]["properties"]["type"]["enum"] == [type]


class Form:
    """One kind of definition's form, which is filled once for each case."""

    def __init__(self, page, api, noun):
        self.page, self.api, self.things = page, api, f"/{noun}s"
        self._schemas, self._root = Schemas(api), {"$ref": noun.title()}
        self._covered, self._chosen, self._types = set(), Counter(), set()

    def types(self, path, chosen=None):
        self._open("new")
        set_controls(self.page, chosen or {})
        options = controls(self.page)[path].options
        self.page.get_by_role("button", name="Cancel").click()
        return options

    def try_out(self, given=None, samples=None, kept=(), add=()):
        """`given` has values for some controls. Those in `kept` are not cleared, nor are required ones."""
        self._open("new")
        for button in add:
            self.page.get_by_role("button", name=button).click()
        self._fill(given or {}, SAMPLES | (samples or {}))
        saved = self._save("POST")
        self._compare(saved)
        edit_page = f"{saved['id']}/edit"

        self._open(edit_page)
        reopened = controls(self.page)
        for name, typed in self._typed.items():
            assert reopened[name].shown == ("" if self._is_secret(name) else typed), name
        assert self._save("PATCH") == saved

        needed = {name for name in self._typed if name in kept or self._is_required(name)}
        self._open(edit_page)
        self._clear(needed)
        cleared = self._save("PATCH")
        self._open(edit_page)
        self._compare_placeholders(cleared)

        self.api.delete(f"{self.things}/{saved['id']}")
        never_filled = self.api.post(self.things, self._only(needed))
        self.api.delete(f"{self.things}/{never_filled['id']}")
        assert comparable(cleared) == comparable(never_filled)

    def assert_all_was_tried(self):
        assert set(self._schemas.settings(self._root)) - self._covered <= MAKING_KEYS | self._pauses()
        assert self._types - set(self._chosen) == set()

    def _pauses(self):
        """These have buttons, so that saving a form never undoes a pause."""
        return {each for each in self._schemas.settings(self._root) if each[1] in ("paused", "paused_until")}

    def _open(self, page):
        visit(self.page, f"{self.things}/{page}")
        expect(self.page.locator(".outlook:empty")).to_have_count(0)

    def _save(self, method):
        path = re.compile(rf"{self.things}(/\d+)?(\?|$)")
        with self.page.expect_response(lambda r: r.request.method == method and path.search(r.url)) as reply:
            self.page.get_by_role("button", name="Save").click()
        assert reply.value.ok, (reply.value.json(), self._typed)
        self.page.wait_for_function("() => !document.querySelector('[aria-busy]')")
        return self.api.get(f"{self.things}/{reply.value.json()['id']}")

    def _steps(self, name):
        return list(self._schemas.along(self._root, name, self._typed))

    def _is_secret(self, name):
        return self._steps(name)[-1][2].get("writeOnly")

    def _is_required(self, name):
        return all(required or key in LISTS for _, key, _, required in self._steps(name))

    def _fill(self, given, samples):
        self._typed, self._values, self._at_first = {}, {}, {}
        while fresh := [each for each in controls(self.page).values() if each.name not in self._typed]:
            # These decide which fields there are, and what they offer.
            fresh = [each for each in fresh if each.name.endswith(("type", "owner"))][:1] or fresh
            for control in fresh:
                self._at_first[control.name] = control
                typed, value = self._choose(control, given, samples)
                self._typed[control.name], self._values[control.name] = typed, value
            set_controls(self.page, {each.name: self._typed[each.name] for each in fresh})
        self._typed = {name: self._typed[name] for name in controls(self.page)}

    def _choose(self, control, given, samples):
        """What to put in the control, which is not what it had, and what the API should then have."""
        name, schema = control.name, self._steps(control.name)[-1][2]
        if control.kind == "select":
            typed = given[name] if name in given else self._least_chosen(control)
            self._chosen[re.sub(r"\d", "", name), typed] += 1
            return typed, {"true": True, "false": False, "": None}.get(typed, typed)
        if control.kind == "tick":
            return (given.get(name, not control.shown),) * 2
        if control.kind == "several":
            return (control.shown[:-1] or control.options[:1],) * 2
        endings = sorted((each for each in samples if f".{name}".endswith(f".{each}")), key=len)
        sample = samples[endings[-1]] if endings else self._sample(schema)
        if isinstance(sample, tuple):
            return sample
        return sample, sample.split("\n") if schema.get("type") == "array" else sample

    def _least_chosen(self, control):
        name = re.sub(r"\d", "", control.name)
        options = [each for each in control.options if each and each != control.shown]
        if name.endswith("type"):
            options = list(filter(None, control.options))
            self._types |= {(name, each) for each in options}
        return min(options, key=lambda each: self._chosen[name, each])

    @staticmethod
    def _sample(schema):
        if "integer" in schema["type"]:
            return "3", 3
        example = schema.get("examples", ["one\ntwo" if schema["type"] == "array" else "some"])[0]
        return "\n".join(example) if isinstance(example, list) else example

    def _compare(self, saved):
        for name, typed in self._typed.items():
            *_, (_, _, schema, _) = steps = self._steps(name)
            self._covered |= {(holder, key) for holder, key, _, _ in steps}
            if self._is_secret(name):
                assert name not in saved and (name in saved.get("secrets", [name])) == bool(typed)
            elif name == "format.trailer":  # Its tick stands for false.
                assert (read(saved, name) is False) == typed
            else:
                assert read(saved, name) == self._values[name], name
            if "start" in as_text(self._values[name]):
                self._covered |= set(self._schemas.settings(schema))

    def _clear(self, needed):
        blanks = {}
        for name, control in reversed(controls(self.page).items()):
            if name.startswith("remove."):
                blanks[name] = name.removeprefix("remove.") not in needed
            elif name in self._typed and name not in needed and not self._is_secret(name):
                blanks[name] = "" if control.kind == "text" else self._at_first[name].shown
        set_controls(self.page, blanks)

    def _compare_placeholders(self, cleared):
        """Where a blank box shows a value, that is the one in force."""
        for name, control in controls(self.page).items():
            if control.placeholder and not control.shown and not control.placeholder.startswith("e.g."):
                value = read(cleared, re.sub(r"targets\.\d\.(?=retry)", "", name))
                assert value in (None, []) or control.placeholder == as_text(value), name

    def _only(self, names):
        document = {}
        for name in names:
            *holders, last = name.split(".")
            holder = document
            for key in holders:
                holder = holder.setdefault(key, {})
            holder[last] = self._values[name]
        return document | {key: [document[key]["0"]] for key in LISTS if key in document}


@pytest.fixture
def form(page, sign_in, stack, api):
    admin = stack.user("admin")
    sign_in(admin)
    return lambda noun: Form(page, admin, noun)


def ssh_certificate(key):
    builder = serialization.SSHCertificateBuilder().public_key(key.public_key()).valid_principals([b"dana"])
    builder = builder.type(serialization.SSHCertificateType.USER).valid_after(0).valid_before(2**32)
    return builder.sign(key).public_bytes().decode()


def test_connection(form, warehouse, tmp_path, stack):
    ssh_key = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"sesame"),
    )
    public_key = Ed25519PrivateKey.generate().public_key()
    urls = {"postgres": warehouse.url, "mysql": "mysql://dana:sesame@127.0.0.1/erp", "webhook": stack.url}
    urls["http"] = stack.url
    samples = {
        "authorization": "Bearer sesame",
        "root": str(tmp_path),
        "private_key": ssh_key.decode(),
        "password": "correct horse battery",
        "public_keys": public_key.public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        ).decode(),
        "allow_from": "203.0.113.7\n198.51.100.0/24",
        "ca_certificate": Certificate("ca").pem.decode(),
    }
    samples |= client_certificate() | {
        "via": ("", None),
        "ssh_certificate": ssh_certificate(serialization.load_pem_private_key(ssh_key, b"sesame")),
    }
    connection = form("connection")
    jump_host = connection.api.post("/connections", SFTP | {"name": "bastion"})
    connection.try_out({"type": "sftp"}, samples | {"via": jump_host["name"], "proxy": ""}, ["password"])

    for type in connection.types("type"):
        kept = ["password"] if type in ("sftp", "mailbox") else []
        if type in BUCKET_LOGINS:
            for login, given, blank in BUCKET_LOGINS[type]:
                own = {"root": "exchange", "region": "eu-west-1"} | dict.fromkeys(blank, ("", None)) | login
                connection.try_out({"type": type} | given, own, [*login, *given])
            continue
        connection.try_out({"type": type}, samples | {"url": urls.get(type)}, kept)

    connection.assert_all_was_tried()


def test_job(form, api, stack, folder, mailbox, warehouse, orders_import, pgp_key):
    stack.lend({"name": "hook", "type": "webhook", "url": stack.url, "secret": SAMPLES["secret"]}, api)
    stack.lend({"name": "scanner", "type": "clamd", "host": "127.0.0.1"}, api)
    stack.lend({"name": "service", "type": "http", "url": stack.url}, api)
    api.post("/keys", {"name": "ours", "armored": pgp_key})
    api.post("/counters", {"name": "open"})
    api.job()
    job = form("job")
    cases = [{"source.type": type} for type in job.types("source.type") if type != "export"] + [
        {"source.type": "export", "source.format.type": type}
        for type in job.types("source.format.type", {"source.type": "export"})
    ]

    for case in cases:
        type, is_fixed = case["source.type"], case.get("source.format.type") == "fixed"
        given = case | {
            "owner": api.user["name"],
            "source.connection": {"pull": folder, "mailbox": mailbox}.get(type, warehouse).name,
            "targets.0.connection": mailbox.name if type == "mailbox" else folder.name,
            "source.format.header": "true",
            "source.after_pickup": "move",
        }
        # These would take the key's field away. test_packing.py ticks them.
        given |= {f"{layers}.2.detached": False for layers in ("source.unpack", "targets.0.pack")}
        given |= {"expect.by.type": ""} if type == "upload" else {}
        samples = (FIXED_WIDTH if is_fixed else {}) | {"source.format.encoding": "utf-16le"}
        samples |= {"sql": "select 1"} if type == "query" else {}
        kept = [*case, *{"agent": ["source.path"], "query": ["owner", "counter"]}.get(type, [])]
        kept += ["source.format.fields"] if is_fixed else []
        if type == "pull":
            given["targets.0.if_exists"], samples["targets.0.path"] = "overwrite", "in/{seq}-{name}"
        job.try_out(given, samples, [*kept, "checks.0.max"], add=["Add a check", "Add a target"])

    job.assert_all_was_tried()


def test_import(form, api, warehouse):
    importing = form("import")
    given = {"owner": api.user["name"], "connection": warehouse.name, "format.header": "true"}

    for type in importing.types("format.type"):
        case = {"format.type": type, "format.trailer": type == "xlsx"}
        importing.try_out(given | case, FIXED_WIDTH if type == "fixed" else {}, kept=["key"])

    importing.assert_all_was_tried()


@pytest.mark.parametrize("noun", ["key", "counter", "user"])
def test_small_form(form, noun, pgp_key):
    small = form(noun)

    small.try_out(samples={"armored": pgp_key}, kept=["armored"])

    small.assert_all_was_tried()
