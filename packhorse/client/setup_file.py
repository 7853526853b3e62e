"""Reads and writes the YAML file of definitions. JSON is read as the YAML that it also is.

A value is read as the text that was typed, and the API's field makes a number or a boolean of it.
YAML's own guesses would turn 17:30 into 1050, the password 0123 into 83, and the name `no` into false.
"""

import os
import re
from typing import Any

import yaml

from packhorse.client.exits import Exit, Stop
from shared.definitions.parsing import Json

LARGEST = 16 << 20

_MOST_VALUES = 1_000_000
_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map", "int", "float", "bool")}
_SWALLOWED = re.compile(r"[ \t]*(#\S|&)")
# A default may hold a template's braces, like in/{name}, but no other variable.
_DEFAULT = r"(?:[^{}$]|\$(?!\{)|\{[^{}]*\})*"
_VARIABLE = re.compile(rf"\$\$\{{|\$\{{(?:([A-Za-z_][A-Za-z0-9_]*)(?::-({_DEFAULT}))?\}})?")
_BAD_VARIABLE = "Write a variable as ${NAME} or ${NAME:-default}, or ${ itself as $${."
_QUOTE = "Put quotes around a value that begins with one of * & ! % @ # { [ or holds a colon and a space."
_BAD_ESCAPE = "Holds an escape that is no character."

Place = tuple[str, ...]


class _Loader(yaml.BaseLoader):
    def scan_to_next_token(self) -> None:
        """Also skip tabs within `{...}` and `[...]`. YAML allows that, and JSON often has them."""
        super().scan_to_next_token()
        while self.flow_level and self.peek() == "\t":
            self.forward()
            super().scan_to_next_token()


class _Mistake(Exception):
    pass


class StoredSecret(dict[str, bool]):
    """What the API takes for "keep the stored secret, which must be there"."""

    def __init__(self, variable: str) -> None:
        super().__init__(stored=True)
        self.variable = variable


class SetupFile:
    def __init__(self, name: str, raw: bytes) -> None:
        self.name, self._values = name, 0
        self._secret_variables: set[str] = set()
        self.unset_variables: set[str] = set()
        self._mistakes: list[tuple[Place, str]] = []
        self.document: Any = None
        try:
            root = self._parse(raw)
            if isinstance(root, yaml.MappingNode):
                self.document = self._top_level(root)
        except RecursionError:
            self._mistakes = [((), "Is nested too deeply, or an alias holds itself.")]
        except _Mistake as mistake:
            self._mistakes = [((), str(mistake))]
        if not (self._mistakes or isinstance(self.document, dict)):
            self._mistakes = [((), "Must hold lists under names such as `connections:` and `jobs:`.")]
        if self._mistakes:
            raise Stop(Exit.MISTAKE, *(self.describe(*mistake) for mistake in self._mistakes))
        self.project: str | None = self.document.pop("project", None)
        self.document = {plural: items or [] for plural, items in self.document.items()}

    def describe(self, place: Place, message: str) -> str:
        """Like `acme.yaml: job "orders": targets.0.path: ...`"""
        parts = [".".join(place)]
        items = self.document.get(place[0]) if isinstance(self.document, dict) and len(place) > 1 else None
        if isinstance(items, list) and place[1].isdecimal() and int(place[1]) < len(items):
            item = items[int(place[1])]
            name = item.get("name") if isinstance(item, dict) else None
            which = f'"{name}"' if name else f"number {int(place[1]) + 1}"
            parts = [f"{place[0].removesuffix('s')} {which}", ".".join(place[2:])]
        if isinstance(value := _value_at(self.document, place), StoredSecret):
            message = (
                f"The environment variable {value.variable} is not set, and no stored secret can stand in."
            )
        return ": ".join(filter(None, [self.name, *parts, message]))

    def _parse(self, raw: bytes) -> yaml.Node | None:
        if len(raw) > LARGEST:
            raise _Mistake(f"Larger than {LARGEST >> 20} MiB.")
        try:
            self._text = raw.decode("utf-8-sig")
            root: yaml.Node | None = yaml.compose(self._text, _Loader)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise _Mistake(f"line {line}: Is not UTF-8. Save the file in that encoding.") from None
        except yaml.reader.ReaderError as error:
            line = self._text.count("\n", 0, error.position) + 1
            raise _Mistake(f"line {line}: Holds a control character. Is the file saved as UTF-8?") from None
        except yaml.MarkedYAMLError as error:
            # Not the error's own text, which quotes the line, and so perhaps a password.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = re.sub(r"(alias|handle) '.*", r"\1", error.problem or "")
            hint = "Indent with spaces, not tabs." if r"'\t'" in problem else _QUOTE
            if (space := self._text.find(":\xa0")) >= 0:
                line, hint = (
                    self._text.count("\n", 0, space) + 1,
                    "A no-break space follows a colon. Retype it.",
                )
            raise _Mistake(f"line {line}: Not valid YAML or JSON: {problem}. {hint}") from None
        except ValueError:
            raise _Mistake(_BAD_ESCAPE) from None
        return root

    def _top_level(self, root: yaml.MappingNode) -> Json:
        # What is under an x- key is read only where an alias uses it, so only there are its variables needed.
        entries = [(key, value) for key, value in root.value if not str(key.value).startswith("x-")]
        for key, value in entries:
            if key.value == "secret_variables" and isinstance(value, yaml.SequenceNode):
                self._secret_variables = {str(each.value) for each in value.value}
        document: Json = self._resolve(yaml.MappingNode(root.tag, entries, root.start_mark), ())
        for key, value in document.items():
            if key == "project" and not (isinstance(value, str) and value.strip()):
                self._mistakes.append(((key,), "Must be a name."))
            elif key != "project" and not isinstance(value, list | None):
                self._mistakes.append(((key,), "Must be a list. To hold anchors, begin its name with x-."))
        document.pop("secret_variables", None)
        return document

    def _resolve(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1 + (len(node.value) // 100 if isinstance(node, yaml.ScalarNode) else 0)
        if self._values > _MOST_VALUES:
            raise _Mistake(f"Holds more than {_MOST_VALUES:,} values, counting each use of an alias.")
        if node.tag not in _TAGS or (
            node.value == "" and _SWALLOWED.match(self._text, node.start_mark.index)
        ):
            self._mistakes.append((place, _QUOTE))
        if isinstance(node, yaml.ScalarNode):
            if not node.style and node.value in _NULLS:
                return None
            return self._filled_in(_text_of(node), place)
        if isinstance(node, yaml.SequenceNode):
            return [self._resolve(each, (*place, str(position))) for position, each in enumerate(node.value)]
        return self._object(node, place)

    def _object(self, node: yaml.Node, place: Place) -> Json:
        own: Json = {}
        may_merge = False
        for key_node, value in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise _Mistake(f"line {node.start_mark.line + 1}: {_QUOTE}")
            key = _text_of(key_node)
            may_merge |= key == "<<" and not key_node.style
            if key in own:
                self._mistakes.append(((*place, key), "Is given twice."))
            else:
                own[key] = self._resolve(value, (*place, key))
        merged = own.pop("<<") if may_merge else []
        for base in merged if isinstance(merged, list) else [merged]:
            if isinstance(base, dict):
                own = base | own
            else:
                self._mistakes.append(((*place, "<<"), "Must be the alias of an object."))
        return own

    def _filled_in(self, text: str, place: Place) -> str | StoredSecret:
        name = text[2:-1]
        if text == f"${{{name}}}" and name in self._secret_variables and name not in os.environ:
            self.unset_variables.add(name)
            return StoredSecret(name)
        return _VARIABLE.sub(lambda found: self._variable(found, place), text)

    def _variable(self, found: re.Match[str], place: Place) -> str:
        if found[0] == "$${":
            return "${"
        # An empty one is most often a secret that CI has withheld, and would erase the stored one.
        if found[1] and (value := os.environ.get(found[1])):
            return value
        if found[2] is not None:
            return found[2]
        unset = f"The environment variable {found[1]} is not set, or is empty."
        self._mistakes.append((place, unset if found[1] else _BAD_VARIABLE))
        return found[0]


def _value_at(value: Any, place: Place) -> Any:
    for key in place:
        inner = (
            {str(position): each for position, each in enumerate(value)} if isinstance(value, list) else value
        )
        value = inner.get(key) if isinstance(inner, dict) else None
    return value


def _text_of(node: yaml.ScalarNode) -> str:
    """JSON escapes a character such as an emoji as two surrogates, which PyYAML does not join."""
    text: str = node.value
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise _Mistake(f"line {node.start_mark.line + 1}: {_BAD_ESCAPE}") from None


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if text.isprintable() else "|" if text.replace("\n", "").isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def _names_first(value: Any) -> Any:
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (key != "name", key != "type"))
        return {key: _names_first(value[key]) for key in keys}
    return [_names_first(each) for each in value] if isinstance(value, list) else value


def as_yaml(document: Json) -> bytes:
    ordered = _names_first(document)
    return yaml.dump(ordered, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000).encode()
