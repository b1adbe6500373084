"""Gets from what a program hands to a config loader, a name, a file or its text, to the values."""

from __future__ import annotations

import difflib
import posixpath
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from torchlint_assert.models import file_reading
from torchlint_assert.models.api import Const, Interpreter, Origin, StateFlag, Unknown, Value, text
from torchlint_assert.models.config import trees, yaml_syntax
from torchlint_assert.models.config.trees import Malformed, Tree
from torchlint_assert.models.config.yaml_syntax import Dialect
from torchlint_assert.models.python import argv
from torchlint_assert.models.python.paths import path_text
from torchlint_assert.project.data_files import Unavailable
from torchlint_assert.project.runs import BLANK

Parser = Callable[[str], Tree]
YAML_REDEFINED = StateFlag("YAML is redefined")


def file_of(it: Interpreter, value: Value) -> Path:
    """The file that a name, an open file or its whole text stands for. Raises `Unavailable`."""
    if getattr(value, "edits", ()):
        raise Unavailable("a config's text is edited before it is parsed")
    return file_reading.locate(it, value, is_config=True)


def parsed_file(it: Interpreter, file: Value, parse: Parser) -> Value:
    def read(one: Value) -> Value:
        try:
            path = file_of(it, one)
            return trees.values_of(trees.parsed(it, path, parse), path)
        except Unavailable as error:
            if error.is_missing:
                _refuse_if_named(it, one)
            return Unknown(file_reading.not_read(it, error))

    return it.for_options(file, read)


def _refuse_if_named(it: Interpreter, file: Value) -> None:
    """A config that the command line names, in a folder that is there, is misspelt."""
    run, name = it.options.run, path_text(getattr(file, "file_name", file).current(it))
    if run is None or name is None or not name.endswith((".yaml", ".yml", ".toml")):
        return
    # One that is written by an earlier run, into a folder of results, is not.
    if any(word.rpartition("=")[2] == name for word in run.arguments):
        with suppress(Unavailable):
            folder = file_reading.locate(it, Const(posixpath.dirname(name) or "."), is_config=True)
            listed = [one for one in it.project.data.listing(folder) if one.endswith(name[-4:])]
            if close := difflib.get_close_matches(posixpath.basename(name), listed, 1):
                argv.refuse(it, run.arguments, f"{name} is missing; the nearest is {close[0]}")


def parsed_from(it: Interpreter, source: Value, parse: Parser) -> Value:
    """As `parsed_file`, for a loader that takes a string to be the content."""
    written = text(source)
    if written is None:
        return parsed_file(it, source, parse)
    try:
        return trees.values_of(parse(written), None)
    except Malformed:
        return Unknown()


def redefined_yaml(it: Interpreter) -> Unknown:
    return Unknown(it.origin("the program has changed what YAML's standard tags mean"))


def yaml_file(it: Interpreter, file: Value, dialect: Dialect) -> Value:
    return parsed_file(it, file, partial(yaml_syntax.parse, dialect=dialect))


def yaml_from(it: Interpreter, source: Value, dialect: Dialect) -> Value:
    if YAML_REDEFINED.is_set(it.externals):
        return redefined_yaml(it)
    return parsed_from(it, source, partial(yaml_syntax.parse, dialect=dialect))


def json_file(it: Interpreter, name: Value) -> Value:
    opened = it.call_with(it.models.lookup("builtins.open"), name)
    return it.call_with(it.models.lookup("json.load"), opened)


def given_origin(it: Interpreter, key: str, value: object) -> Origin:
    """For a setting that a word of the command line, or of a list like it, overrides."""
    run = it.options.run
    message = f"an override sets {key} to {value}" if trees.describe(key, value) else ""
    return Origin((run and run.location) or it.site, message)


def given_value(it: Interpreter, key: str, written: str, dialect: Dialect) -> Value:
    if BLANK in written:
        return argv.value_of(it, written)
    found = yaml_from(it, Const(written), dialect)
    if isinstance(found, Const) and found.value is not None:
        return Const(found.value, given_origin(it, key, found.value))
    return found
