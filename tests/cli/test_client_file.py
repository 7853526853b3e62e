"""Files as people type them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.apply.references import Identity
from gateway.apply.variables import for_file
from packhorse.client.exits import Stop
from packhorse.client.setup_file import SetupFile, as_yaml


def read(text, encoding="utf-8"):
    return SetupFile("f.yaml", text.encode(encoding)).document


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("typed", ["17:30", "2027-01-04", "no", "on", "0123", "1.10", "1e3", "café", "a$b"])
def test_value_is_what_was_typed(typed, encoding):
    assert read(f"jobs:\r\n- x: {typed}\r\n  y: null\r\n", encoding) == {"jobs": [{"x": typed, "y": None}]}


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("utf-16-be", 2), ("cp1252", 2)])
def test_other_encoding_is_refused_with_the_cure(encoding, line):
    with pytest.raises(Stop) as stop:
        read("jobs:\n- name: café\n", encoding)

    assert stop.value.message == f"f.yaml: line {line}: Is not UTF-8. Save the file in that encoding."


@pytest.mark.parametrize("layout", [{"indent": "\t"}, {"indent": 2}, {"separators": (",", ":")}], ids=str)
def test_json_is_read_in_any_layout(layout):
    document = {"jobs": [{"name": "a/\U0001f434", "active": True, "port": 22, "owner": None, "path": "null"}]}

    assert read(json.dumps(document, **layout), "utf-8-sig") == {
        "jobs": [document["jobs"][0] | {"active": "true", "port": "22"}]
    }


def test_variable_is_read_after_parsing_and_once(monkeypatch):
    monkeypatch.setenv("PW", "a: #'\n${PW}")

    assert read("jobs:\n- x: ${PW} $${PW} # ${UNSET}") == {"jobs": [{"x": "a: #'\n${PW} ${PW}"}]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x: 1\n  x: 2", 'job "a": x: Is given twice'),
        ("x: ${NO_SUCH_VARIABLE}", 'job "a": x: The environment variable NO_SUCH_VARIABLE'),
        ("x: ${A-hunter2}", 'job "a": x: Write a variable as'),
        ("x: ${A:-${B:-hunter2}}", 'job "a": x: Write a variable as'),
        (
            "x: 1\ndefaults: {a: hunter2}",
            "defaults: Must be a list. To hold anchors, begin its name with x-.",
        ),
        ("x: 1\nproject: [hunter2]", "project: Must be a name."),
        ("x: #hunter2", 'job "a": x: Put quotes'),
        ("x: &hunter2", 'job "a": x: Put quotes'),
        ("x: !hunter2", 'job "a": x: Put quotes'),
        ("x: *hunter2", "line 3: Not valid YAML"),
        ("x: {name}.done", "line 3: Not valid YAML"),
        ("x:\xa0hunter2\n  y: 1", "line 3: Not valid YAML"),
        ("x: a\0", "line 3: Holds a control character"),
        ('x: "\\ud83d"', "line 3: Holds an escape"),
        ("x: &x [*x]", "Is nested too deeply"),
    ],
)
def test_mistake_says_where_and_quotes_no_value(line, message):
    with pytest.raises(Stop) as stop:
        read(f"jobs:\n- name: a\n  {line}\n")

    assert stop.value.message.startswith(f"f.yaml: {message}")
    assert "hunter2" not in stop.value.message


@given(st.text() | st.text("${}A\n #:\t\x85") | st.sampled_from(["null", "~", "", "no", "<<", "${A:-b}"]))
def test_exported_text_reads_back_the_same(text):
    document = {"jobs": [{"sql": text, "columns": {text: "a"}}]}
    exported = {"jobs": [for_file(Identity("job", "mia", "a"), document["jobs"][0], [])[0]]}

    assert read(as_yaml(exported).decode()) == document
    assert read(json.dumps(exported)) == document


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("${SET:-b}", "a"),
        ("${UNSET:-b}", "b"),
        ("${EMPTY:-b}", "b"),
        ("in${UNSET:-}/", "in/"),
        ("${UNSET:-in/{date:%Y}/{name}}.csv", "in/{date:%Y}/{name}.csv"),
        ("${UNSET:-a$b:-c}/{name}", "a$b:-c/{name}"),
        ("$${SET:-b}", "${SET:-b}"),
    ],
)
def test_default_stands_in_for_an_unset_or_empty_variable(monkeypatch, typed, value):
    monkeypatch.setenv("SET", "a")
    monkeypatch.setenv("EMPTY", "")

    assert read(f"jobs:\n- x: {typed}") == {"jobs": [{"x": value}]}


def test_x_keys_hold_anchors_and_only_at_the_top():
    text = """
        x-unused: ${NO_SUCH_VARIABLE}
        x-quiet: &quiet {notify: never, timezone: UTC}
        x-berlin: &berlin {timezone: Europe/Berlin}
        jobs:
        - {<<: [*berlin, *quiet], name: a, x-ray: b}
        - {<<: *quiet, notify: always}"""

    assert read(text) == {
        "jobs": [
            {"name": "a", "notify": "never", "timezone": "Europe/Berlin", "x-ray": "b"},
            {"notify": "always", "timezone": "UTC"},
        ]
    }


def test_listed_secret_may_be_unset_but_not_empty(monkeypatch):
    text = "connections:\n- password: ${PW}\nsecret_variables: [PW]"
    assert read(text) == {"connections": [{"password": {"stored": True}}]}

    monkeypatch.setenv("PW", "")
    with pytest.raises(Stop, match="PW is not set, or is empty"):
        read(text)
