"""The options of an inventory, from a Salt config or from the command line."""

import dataclasses
import fnmatch
import functools
import logging
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from saltern.common.environments import PLACEHOLDER
from saltern.pillar.errors import PillarError
from saltern.pillar.reclass import slips
from saltern.pillar.references.syntax import Syntax

log = logging.getLogger(__name__)

FLAVORS = ("salt-formulas", "kapicorp")
_WORDS = {"true": True, "yes": True, "on": True, "1": True}
_WORDS |= {"false": False, "no": False, "off": False, "0": False}
# The second spelling is the one in reclass's manual.
_ALIASES = {
    "base_inventory_uri": "inventory_base_uri",
    "ignore_overwritten_missing_reference": "ignore_overwritten_missing_references",
}
# Options of reclass that change no data.
_WITHOUT_EFFECT = ("reclass_source_path", "output", "pretty_print", "no_refs")


class ConfigError(PillarError):
    """An option has a value that cannot work."""

    option: str | None = None


@dataclass(frozen=True)
class Notation:
    """All that the meaning of one file depends on, besides its text."""

    syntax: Syntax
    override: str
    constant: str


@dataclass(frozen=True)
class Settings:
    """Each field is an option of the same name. docs/reclass.md describes them."""

    inventory_base_uri: str = "/etc/reclass"
    nodes_uri: str = "nodes"
    classes_uri: str = "classes"
    storage_type: str = "yaml_fs"
    flavor: str = FLAVORS[0]
    class_mappings: tuple[str, ...] = ()
    class_mappings_match_path: bool = False
    compose_node_name: bool = False
    default_environment: str = "base"
    automatic_parameters: bool = True
    group_errors: bool = True
    strict_constant_parameters: bool = True
    ignore_overwritten_missing_references: bool = True
    ignore_node_notfound: bool = False
    ignore_class_notfound: bool = False
    ignore_class_notfound_regexp: tuple[str, ...] = (".*",)
    ignore_class_notfound_warning: bool = True
    inventory_ignore_failed_node: bool = False
    inventory_ignore_failed_render: bool = False
    allow_none_override: bool = False
    allow_scalar_over_dict: bool = False
    allow_scalar_over_list: bool = False
    allow_list_over_scalar: bool = False
    allow_dict_over_scalar: bool = False
    allow_adapter_env_override: bool = False
    propagate_pillar_data_to_reclass: bool = False
    scalar_parameters: str = ""
    delimiter: str = ":"
    reference_sentinels: tuple[str, ...] = ("${", "}")
    export_sentinels: tuple[str, ...] = ("$[", "]")
    escape_character: str = "\\"
    dict_key_override_prefix: str = "~"
    dict_key_constant_prefix: str = "="

    @classmethod
    def parse(cls, options: Mapping[str, Any], base: str | None = None) -> "Settings":
        """Check the options. `base` is the default inventory."""
        given = {"inventory_base_uri": base} if base else {}
        given.update(
            (_ALIASES[name], options[name]) for name in _ALIASES if options.get(name) is not None
        )
        given.update((name, value) for name, value in options.items() if value is not None)
        known = tuple((name, _typed(name, given[name])) for name in given if name in _DEFAULTS)
        return _checked(known, tuple(name for name in options if name not in _DEFAULTS))

    @property
    def kapicorp(self) -> bool:
        return self.flavor == "kapicorp"

    @property
    def overrides_environment(self) -> bool:
        """Whether a minion's `pillarenv` or `saltenv` replaces its node's environment."""
        return self.allow_adapter_env_override and not self.kapicorp

    @functools.cached_property
    def notation(self) -> Notation:
        opening, closing = self.reference_sentinels
        query = self.export_sentinels[0], self.export_sentinels[1]
        syntax = Syntax(opening, closing, self.escape_character, self.delimiter, query)
        return Notation(syntax, self.dict_key_override_prefix, self.dict_key_constant_prefix)

    @property
    def folders(self) -> tuple[str, str]:
        """Where nodes and classes are. `__env__` is still in the paths."""
        base = os.path.expanduser(self.inventory_base_uri)
        nodes, classes = (
            os.path.abspath(os.path.join(base, os.path.expanduser(uri)))
            for uri in (self.nodes_uri, self.classes_uri)
        )
        if f"{nodes}/".startswith(f"{classes}/") or classes.startswith(f"{nodes}/"):
            raise ConfigError(f"nodes ({nodes}) and classes ({classes}) must not overlap")
        return nodes, classes

    @property
    def follows_branches(self) -> bool:
        return any(PLACEHOLDER in folder for folder in self.folders)

    def may_be_absent(self, name: str) -> bool:
        patterns = self.ignore_class_notfound_regexp or ("",)
        return self.ignore_class_notfound and any(re.match(each, name) for each in patterns)

    def mapped_classes(self, subject: str) -> dict[str, str]:
        """Each class for a node of this name or path, in order, with the mapping that gave it."""
        classes: dict[str, str] = {}
        for mapping, pattern, names in self._mappings:
            if not (found := pattern.search(subject)):
                continue
            for written in names:
                try:
                    name = found.expand(written) if mapping[0] == "/" else written
                except (re.error, IndexError) as error:
                    raise _bad_mapping(mapping, str(error)) from None
                if name != written and self._has_notation(name, found):
                    raise PillarError(f"class mapping {mapping!r}: the name would form a reference")
                classes.setdefault(name, mapping)
        return classes

    def _has_notation(self, name: str, found: re.Match[str]) -> bool:
        """Whether what a mapping took from the node's name would act in a reference."""
        marks = (*self.reference_sentinels, *self.export_sentinels)
        special = {*"".join(marks), self.escape_character, self.delimiter}
        taken = "".join(found.groups("") or found[0])
        return self.reference_sentinels[0] in name and any(mark in taken for mark in special)

    @functools.cached_property
    def _mappings(self) -> list[tuple[str, re.Pattern[str], list[str]]]:
        return [(mapping, *_parse_mapping(mapping)) for mapping in self.class_mappings]


_DEFAULTS: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(Settings)}


def _typed(name: str, value: Any) -> Any:
    default = _DEFAULTS[name]
    if isinstance(default, bool):
        if str(value).lower() not in _WORDS:
            raise refused(name, "must be true or false")
        return _WORDS[str(value).lower()]
    if isinstance(default, tuple):
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, (list, tuple)) or not all(isinstance(x, str) for x in items):
            raise refused(name, "must be a list of strings")
        return tuple(items)
    # YAML has already made 1.1 of the branch 1.10.
    if isinstance(value, (dict, list, float)) or value is True:
        raise refused(name, "must be a string. Quote one that YAML reads otherwise")
    return default if value is False or value == "" else str(value)


def _parse_mapping(mapping: str) -> tuple[re.Pattern[str], list[str]]:
    words = shlex.shlex(mapping, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if is_regex := mapping.startswith("/"):
        # Slashes work like double quotes, so a pattern may hold spaces and backslashes.
        words.quotes, words.escapedquotes = "/'\"", '/"'
    try:
        pattern, *names = words
        compiled = re.compile(pattern if is_regex else rf"\A{fnmatch.translate(pattern)}")
    except (ValueError, re.error) as error:
        raise _bad_mapping(mapping, str(error)) from None
    if not names:
        raise _bad_mapping(mapping, "it names no class")
    if not is_regex and (pattern.startswith("^") or pattern.endswith(("$", ":", ","))):
        raise _bad_mapping(mapping, "its glob can match no node")
    return compiled, names


@functools.lru_cache(maxsize=32)
def _checked(options: tuple[tuple[str, Any], ...], others: tuple[Any, ...]) -> Settings:
    for name in (name for name in others if name not in (*_ALIASES, *_WITHOUT_EFFECT)):
        if known := slips.meant(name, [*_DEFAULTS, *_ALIASES, *_WITHOUT_EFFECT]):
            raise refused(name, f"is unknown. Did you mean {known!r}?")
        log.warning("The reclass option %s is unknown, and is ignored", name)
    settings = Settings(**dict(options))
    if settings.storage_type != "yaml_fs":
        raise refused(
            "storage_type",
            "must be yaml_fs. For an inventory in git, put __env__ into inventory_base_uri, as in "
            "/srv/salt/envs/__env__/reclass: each branch then brings its own",
        )
    if settings.flavor not in FLAVORS:
        raise refused("flavor", f"must be {' or '.join(FLAVORS)}")
    for name in ("reference_sentinels", "export_sentinels"):
        if len(pair := getattr(settings, name)) != 2 or not all(pair):
            raise refused(name, "must be an opening and a closing string")
    for pattern in settings.ignore_class_notfound_regexp:
        try:
            re.compile(pattern)
        except re.error as error:
            raise refused("ignore_class_notfound_regexp", f"has {pattern!r}: {error}") from None
    for mapping in settings.class_mappings:
        _parse_mapping(mapping)
    return settings


def _bad_mapping(mapping: str, cause: str) -> ConfigError:
    forms = "The forms are '<glob> class...' and '/<regex>/ class...'"
    return refused("class_mappings", f"has the class mapping {mapping!r}: {cause}. {forms}")


def refused(option: str, cause: str) -> ConfigError:
    error = ConfigError(f"the reclass option {option} {cause}")
    error.option = option
    return error
