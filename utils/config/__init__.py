"""Typed settings, declared beside the code that they steer and read from one flat config."""

import copy
import difflib
import json
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from utils.config.json_input import read_object
from utils.credentials import refuse_credentials
from utils.errors import InputError
from utils.files import expand_home, random_id

Kind = Literal["live", "fixed", "local"]

PACKAGE_PREFIXES = ("prooftrace_", "th2vec_", "sat_", "task_")
"""A command leaves the keys of other packages alone, so that one file can serve them all."""


_LONGEST_NAME = 200  # that is compared with the known keys
_LONGEST_QUOTE = 80  # of a value in an error


def _as_path(text: object) -> object:
    if not isinstance(text, str | Path) or not str(text).strip() or "\0" in str(text):
        raise ValueError("should be a path")
    return expand_home(text)


UserPath = Annotated[Path, BeforeValidator(_as_path)]


NAMES_CODE = "may be FILE.py:CLASS or MODULE:CLASS"
"""Annotates a key whose value may name a user's class. No stored file can have that class run."""
NAMES_MODULE = "may be MODULE:NAME"
"""Annotates a key whose value may name a module to import, which no stored file can either."""


def _declare(
    kind: Kind, default: Any, help: str, limits: Mapping[str, Any], formerly: Any = None
) -> Any:
    extra = {"kind": kind, "formerly": formerly}
    return Field(default, description=help, json_schema_extra=extra, **limits)


def live(default: Any, help: str, **limits: Any) -> Any:
    """Declare a setting that may change while a run goes on."""
    return _declare("live", default, help, limits)


def fixed(default: Any, help: str, formerly: Any = None, **limits: Any) -> Any:
    """Declare a setting that belongs to the run: changing it needs a new one.

    `formerly` is its value in a run that was stored before the key existed, if not the default.
    """
    return _declare("fixed", default, help, limits, formerly)


def local(default: Any, help: str, **limits: Any) -> Any:
    """Declare a setting that belongs to the process, and may differ between machines."""
    return _declare("local", default, help, limits)


class Settings(BaseModel):
    """A section of settings. Each field is a config key, named by `prefix` and the field's name.

    In the prefix, `{task}` stands for the Task's prefix. A field whose default is a Settings object
    mounts that class, with that object's values as the defaults. A field declared without `live`,
    `fixed` or `local` is fixed.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())

    prefix: ClassVar[str] = "{task}_"
    neighbours: ClassVar[tuple[str, ...]] = ()
    """The prefixes of the Tasks that share a package. Each leaves the others' keys alone."""
    companions: ClassVar[tuple[type["Settings"], ...]] = ()
    """Sections whose keys every schema of this one also accepts."""

    @classmethod
    def is_neighbours_key(cls, name: str) -> bool:
        """Whether an unknown key belongs to a neighbour, although no prefix says so."""
        return False


Section = TypeVar("Section", bound=Settings)


@dataclass(frozen=True)
class Key:
    """One config key: the field that declares it, and its default."""

    section: type[Settings]
    field: str
    info: FieldInfo
    default: Any

    @cached_property
    def kind(self) -> Kind:
        extra: Any = self.info.json_schema_extra or {}
        kind: Kind = extra.get("kind", "fixed")
        return kind

    @property
    def formerly(self) -> Any:
        extra: Any = self.info.json_schema_extra or {}
        return extra.get("formerly")

    @property
    def is_path(self) -> bool:
        """Whether the value is a path, or a list of paths."""
        return _mentions_path(self.info.annotation)

    def names_code(self, value: object) -> bool:
        """Whether this value of the key would have a user's class or module loaded."""
        has_module = NAMES_MODULE in self.info.metadata and ":" in str(value)
        return has_module or self.names_class(value)

    def names_class(self, value: object) -> bool:
        return NAMES_CODE in self.info.metadata and ":" in str(value)

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.info.rebuild_annotation())

    def clean(self, value: object) -> Any:
        """Check a value's type and range, and return it as JSON. Raises ValueError."""
        try:
            cleaned = self._adapter.dump_python(self._adapter.validate_python(value), mode="json")
        except ValidationError as error:
            raise ValueError(_cause(error)) from None
        _require_same_kind(value, cleaned)
        return cleaned


def _mentions_path(annotation: object) -> bool:
    return annotation is Path or any(map(_mentions_path, get_args(annotation)))


def _require_same_kind(given: object, cleaned: object) -> None:
    """Refuse the coercions that pydantic allows, such as true or "1" for a number."""
    if isinstance(given, list | tuple) and isinstance(cleaned, list):
        for own, made in zip(given, cleaned, strict=False):
            _require_same_kind(own, made)
    elif isinstance(given, dict) and isinstance(cleaned, dict):
        _require_same_kind(list(given.values()), list(cleaned.values()))
    elif isinstance(cleaned, bool) and not isinstance(given, bool):
        raise ValueError("should be true or false")
    elif isinstance(given, bool | str) and not isinstance(cleaned, bool | str):
        raise ValueError("should be a number")


class Schema:
    """The keys that a command knows. Where two sections declare one key, the first counts."""

    def __init__(self, task_prefix: str, *sections: type[Settings]) -> None:
        sections += tuple(other for section in sections for other in section.companions)
        self._task_prefix = task_prefix
        self.sections = tuple(dict.fromkeys(sections))
        self.keys: dict[str, Key] = {}
        for section in self.sections:
            own: dict[str, Key] = {}
            for name, key in self._keys_of(section, None):
                if own.setdefault(name, key).default != key.default:
                    raise InputError(
                        f"{section.__name__}: the key {name} exists already; "
                        "rename yours, or change the default in the section that has it"
                    )
            self.keys |= {name: key for name, key in own.items() if name not in self.keys}
        self._foreign = tuple(
            prefix
            for prefix in PACKAGE_PREFIXES
            if not any(name.startswith(prefix) for name in self.keys)
        )
        neighbours = (start for section in sections for start in section.neighbours)
        ours = [name for name in self.keys if name.startswith(f"{task_prefix}_")]
        self._foreign += tuple(p for p in neighbours if not any(n.startswith(p) for n in ours))

    def name_of(self, section: type[Settings], field: str) -> str:
        """Return the config key of a section's field."""
        return section.prefix.format(task=self._task_prefix) + field

    def with_keys_of(self, other: "Schema") -> "Schema":
        """Return a schema that also accepts the other's keys, but builds only its own sections."""
        joined = copy.copy(self)
        joined.keys = self.keys | {k: key for k, key in other.keys.items() if k not in self.keys}
        return joined

    def key_of(self, field: str) -> str:
        """Return the first key that is declared as this field, such as `save_dir`, or else ""."""
        return next((name for name, key in self.keys.items() if key.field == field), "")

    def clean(self, given: Mapping[str, object], origin: object) -> dict[str, Any]:
        """Check `given`, and leave out what belongs to other packages. Errors name `origin`."""
        cleaned = {}
        for name, value in given.items():
            if name in self.keys:
                refuse_credentials(value, f"{origin}: {name}")
                try:
                    cleaned[name] = self.keys[name].clean(value)
                except ValueError as error:
                    raise InputError(f"{origin}: {name} {error}, not {_brief(value)}") from None
                except InputError as error:  # A validator's own words.
                    raise InputError(f"{origin}: {name}: {error}") from None
            elif not self._is_foreign(name):
                raise InputError(f"{origin}: {self.unknown(name)}")
        return cleaned

    def unknown(self, name: str) -> str:
        """Return the error message for an unknown key, with the nearest known one."""
        with_suffix = [known for known in self.keys if known.endswith(f"_{name}")]
        near = with_suffix or difflib.get_close_matches(name[:_LONGEST_NAME], self.keys, n=1)
        if near:
            return f"unknown key {_brief(name)}; did you mean {near[0]}?"
        far = difflib.get_close_matches(name[:_LONGEST_NAME], self.keys, n=1, cutoff=0)
        return f"unknown key {_brief(name)}" + "".join(f"; the nearest is {key}" for key in far)

    def defaults(self) -> dict[str, Any]:
        return {name: to_jsonable_python(key.default) for name, key in self.keys.items()}

    def completed(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return a stored run's keys, with the former value of each key that is newer than it."""
        former = {name: key.formerly for name, key in self.keys.items() if key.formerly is not None}
        return {**former, **stored}

    def _is_foreign(self, name: str) -> bool:
        """Whether a key that this schema lacks belongs to another package or Task."""
        if name.startswith(self._foreign):
            return True
        return any(section.is_neighbours_key(name) for section in self.sections)

    def _keys_of(
        self, section: type[Settings], defaults: Settings | None
    ) -> Iterator[tuple[str, Key]]:
        for field, info in section.model_fields.items():
            default = info.get_default(call_default_factory=True)
            default = default if defaults is None else getattr(defaults, field)
            if isinstance(default, Settings):
                yield from self._keys_of(type(default), default)
            elif info.is_required():
                raise InputError(f"the setting {section.__name__}.{field} needs a default")
            else:
                yield self.name_of(section, field), Key(section, field, info, default)


@dataclass(frozen=True)
class Config:
    """A value for every key of a schema: the default, or the file's, or the command line's."""

    schema: Schema
    values: Mapping[str, Any]
    path: Path | None
    stated: Mapping[str, Any]  # what the file itself says
    command_id: str  # shared by all that one command starts, and starts again
    overridden: frozenset[str] = frozenset()  # the keys that the command line sets
    inherited: frozenset[str] = frozenset()  # those that a forked or replayed run has set
    command: tuple[str, ...] = ()  # the words of the command line
    fork: Mapping[str, Any] | None = None  # the run's Parent, as JSON
    replay: Mapping[str, Any] | None = None  # its Replay, as JSON

    @classmethod
    def load(
        cls, schema: Schema, path: Path | None, overrides: Mapping[str, object] | None = None
    ) -> "Config":
        """Read a config file, if `path` names one, and apply the command line's `overrides`."""
        stated = {} if path is None else schema.clean(read_object(path), path)
        given = schema.clean(overrides or {}, "the command line")
        values = schema.defaults() | stated | given
        command = (Path(sys.argv[0]).name, *sys.argv[1:])
        config = cls(schema, values, path, stated, random_id(), frozenset(given), command=command)
        return config.checked()

    def to_json(self) -> str:
        """Encode the config for a process that starts later, when the file may have changed."""
        fields = vars(self) | {
            "path": self.path and str(self.path.absolute()),
            "overridden": sorted(self.overridden),
            "inherited": sorted(self.inherited),
        }
        del fields["schema"]
        return json.dumps(fields)

    @classmethod
    def from_json(cls, schema: Schema, text: str) -> "Config":
        fields = json.loads(text)
        fields["path"] = fields["path"] and Path(fields["path"])
        fields["overridden"] = frozenset(fields["overridden"])
        fields["inherited"] = frozenset(fields["inherited"])
        fields["command"] = tuple(fields["command"])
        return cls(schema, **fields)

    def checked(self) -> "Config":
        """Run the settings classes' own validators, and return the config."""
        try:
            for section in self.schema.sections:
                self.section(section)
        except ValidationError as error:
            place = "".join(f"{part} " for part in error.errors()[0]["loc"])
            raise InputError(f"{self.path or 'the config'}: {place}{_cause(error)}") from None
        return self

    def section(self, section: type[Section]) -> Section:
        """Build a settings object from the config's values.

        Its `model_fields_set` has the fields that the file or the command line sets.
        """
        fields = {}
        for field, info in section.model_fields.items():
            if isinstance(info.default, Settings):
                fields[field] = self.section(type(info.default))
            else:
                fields[field] = self.values[self.schema.name_of(section, field)]
        settings = section.model_validate(fields)
        named = self.overridden.union(self.stated, self.inherited)
        unset = {field for field in fields if self.schema.name_of(section, field) not in named}
        settings.model_fields_set.difference_update(unset)
        return settings

    def of_kind(self, kind: Kind) -> dict[str, Any]:
        """Return the values of the live, the fixed or the local keys."""
        return {
            name: self.values[name] for name, key in self.schema.keys.items() if key.kind == kind
        }

    def taking(self, kind: Kind, values: Mapping[str, Any]) -> "Config":
        """Return a copy with those of `values` that are of this kind."""
        taken = {name: values[name] for name in self.of_kind(kind) if name in values}
        return replace(self, values={**self.values, **taken})

    def states(self, name: str) -> bool:
        """Whether the user has set this key, to its default or otherwise."""
        return name in self.stated or name in self.overridden or name in self.inherited

    def overrides(self) -> dict[str, Any]:
        """Return the keys that the command line sets, with their values."""
        return {name: self.values[name] for name in sorted(self.overridden)}

    def overrides_field(self, field: str) -> bool:
        """Whether the command line sets the key of a field, such as `load_dir`."""
        return any(self.schema.keys[name].field == field for name in self.overridden)

    def inheriting(self, stored: Mapping[str, Any], origin: object) -> "Config":
        """Return a copy in which each key that the user does not state has its `stored` value."""
        unstated = {
            name: value
            for name, value in stored.items()
            if name in self.values and not self.states(name)
        }
        inherited = self.schema.clean(self.with_named_code(unstated, origin), origin)
        return replace(self, values={**self.values, **inherited}).checked()

    def with_named_code(self, stored: Mapping[str, Any], origin: object) -> dict[str, Any]:
        """Return stored values, once the user is found to have named each class among them.

        The user's own value counts, so the class's file may have moved.
        """
        allowed = dict(stored)
        for name, value in stored.items():
            if name not in self.schema.keys or not self.schema.keys[name].names_code(value):
                continue
            named = [self.values[name], self.stated.get(name, "")]
            same = [own for own in named if ":" in own and _class_in(own) == _class_in(value)]
            if not same:
                what = "the class" if self.schema.keys[name].names_class(value) else "the module of"
                raise InputError(
                    f"{origin}: it needs {what} {value}, and only code that you name is run; "
                    f"if you trust that code, give --set {shlex.quote(f'{name}={value}')}"
                )
            allowed[name] = same[0]
        return allowed


def _class_in(spec: object) -> str:
    return str(spec).rpartition(":")[2]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """List `KEY: OLD -> NEW` for each key that both have and on which they differ."""
    return [
        f"{name}: {json.dumps(old[name])} -> {json.dumps(value)}"
        for name, value in new.items()
        if name in old and old[name] != value
    ]


def _cause(error: ValidationError) -> str:
    return re.sub("^(Input|String|Value error,) ", "", error.errors()[0]["msg"])


def _brief(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."
