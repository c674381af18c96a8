"""Whether what an SLS rendered to has the form that Salt needs. No message quotes an argument."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from saltern.review.states.chunks import REQUISITE


class Flaw(NamedTuple):
    """`words` lead to its place in the SLS: the state's ID, and then a key or a text below it."""

    words: tuple[Any, ...]
    message: str
    kind: str = "malformed"


def flaws(data: Any) -> Iterator[Flaw]:
    if not isinstance(data, dict):
        yield Flaw((), "an SLS must be a mapping from IDs to states")
        return
    for key, body in data.items():
        if key in ("include", "exclude"):
            if not isinstance(body, list) or not all(map(_is_entry, body)):
                yield Flaw((key,), f"{key} must be a list of names")
        elif key != "extend":
            yield from _state(key, body, is_extension=False)
        elif isinstance(body, dict):
            for name, more in body.items():
                yield from _state(name, more, is_extension=True)
        else:
            yield Flaw((key,), "extend must be a mapping from IDs to states")


def _value(entry: dict[Any, Any]) -> Any:
    return next(iter(entry.values()), None)


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, str) or (
        isinstance(entry, dict) and len(entry) == 1 and isinstance(_value(entry), str)
    )


def _state(name: Any, body: Any, *, is_extension: bool) -> Iterator[Flaw]:
    if not isinstance(name, str):
        yield Flaw((name,), f"YAML reads this ID as {type(name).__name__}: put it in quotes")
    elif isinstance(body, dict):
        modules = [str(key).partition(".")[0] for key in body]
        for key, arguments in body.items():
            if modules.count(module := str(key).partition(".")[0]) > 1:
                yield Flaw((name, key), f"{name!r} has two states of the module {module}")
            elif not str(key).startswith("__"):
                for word, cause in _arguments(str(key), arguments, is_extension):
                    yield Flaw((name, word), f"in {name!r}, {cause}")
    elif is_extension or not (isinstance(body, str) and "." in body):
        yield Flaw((name,), f"the ID {name!r} must have a state function below it")


def _arguments(key: str, arguments: Any, is_extension: bool) -> Iterator[tuple[Any, str]]:
    if arguments is None:
        yield key, f"{key} has a colon but no arguments: write `{key}: []`"
        return
    if not isinstance(arguments, list):
        yield key, f"the arguments of {key} must be a list: begin each with a dash"
        return
    functions = [each for each in arguments if isinstance(each, str)]
    if len(functions) + ("." in key) > 1 or any(" " in each.strip() for each in functions):
        yield functions[0], "an argument lacks its colon, or the space after it"
    elif not (functions or "." in key or is_extension):
        yield key, f"{key} has no function"
    for argument in (each for each in arguments if isinstance(each, dict)):
        name, value = next(iter(argument.items()), (None, None))
        if name is None:
            yield key, "an argument is empty"
        elif name == "names" and not (isinstance(value, list) and all(map(_is_name, value))):
            yield name, "names must be a list of names, each with a list of arguments or none"
        elif (found := REQUISITE.fullmatch(str(name))) and found[1] != "use":
            cause = _requisite(argument, name, is_reverse=found[2] == "_in")
            yield from [(name, cause)] if cause else []


def _is_name(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return not isinstance(entry, list)
    arguments = _value(entry)
    return isinstance(arguments, list) and all(isinstance(each, dict) for each in arguments)


def _requisite(argument: dict[str, Any], how: str, *, is_reverse: bool) -> str | None:
    """Salt is lenient with the requisites that end in `_in`."""
    if not isinstance(entries := argument[how], list):
        return None if is_reverse else f"{how} must be a list"
    if len(argument) > 1 and not is_reverse:
        return f"the entries of {how} are not indented below it"
    for entry in entries:
        if not isinstance(entry, dict):
            if not isinstance(entry, str) and not is_reverse:
                return f"each entry of {how} must be an ID or `module: ID`"
        elif len(entry) != 1 or isinstance(_value(entry), dict | list):
            return f"each entry of {how} must be an ID or `module: ID`"
        elif "." in (module := str(*entry)):
            return f"{how} must name a module without its function, as in {module.split('.')[0]}"
    return None
