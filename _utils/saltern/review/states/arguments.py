"""Whether a state's function exists, and takes its arguments."""

from collections.abc import Iterator

from saltern.compat import versions
from saltern.compat.compiler import states as salts
from saltern.errors import suggestion
from saltern.review.states.chunks import Chunk
from saltern.review.states.form import Flaw
from saltern.review.states.inputs.cases import Reading
from saltern.review.states.inputs.catalog import Missing

# Their arguments are those of some other function.
_PASS_ON = ("module", "salt", "loop", "test", "event", "http")
_SHORTEST_TYPO = 3


def flaws(reading: Reading, chunk: Chunk, template: str) -> Iterator[Flaw]:
    """`template` is the text of the state's templates, whose variables may be arguments."""
    function, found = chunk.function, reading.ask("signature", "states", chunk.function)
    place = chunk.id, function
    if isinstance(found, Missing):
        if not found.has_module:
            hint = suggestion(chunk.module, found.names)
            yield Flaw(
                place, f"the master knows no state module {chunk.module}.{hint}", "extension"
            )
            return
        name = function.partition(".")[2]
        message = f"there is no state function {function}.{suggestion(name, found.names)}"
        is_typo = any(_one_slip_apart(name, other) for other in found.names)
        yield Flaw(place, message, "misspelt" if is_typo else _kind(reading))
        return
    for name in found.required:
        if name not in chunk.low:
            yield Flaw(place, f"{function} needs the argument {name}", "misspelt")
    known = [*found.arguments, *sorted(salts.KEYWORDS), "name", "names", "aggregate"]
    for name in (str(key) for key in chunk.low if key not in known):
        message = f"{function} takes no argument {name!r}."
        meant = [other for other in known if _one_slip_apart(name, other)]
        if not found.takes_more:
            kind = "misspelt" if meant else _kind(reading)
            yield Flaw((chunk.id, name), message + suggestion(name, meant or known), kind)
        # Salt passes these on, and the function ignores them in silence.
        elif chunk.module not in _PASS_ON and name not in found.words and name not in template:
            for other in [other for other in meant if other not in chunk.low][:1]:
                yield Flaw((chunk.id, name), f"{message} Did you mean {other!r}?", "misspelt")


def _kind(reading: Reading) -> str:
    """Another release of Salt may have what the master's lacks."""
    return "misspelt" if reading.ask("release") == versions.RELEASE else "extension"


def _one_slip_apart(typed: str, meant: str) -> bool:
    """A letter is added, left out or wrong, or two are swapped."""
    if len(typed) < _SHORTEST_TYPO or len(meant) <= _SHORTEST_TYPO:
        return False
    same = next(
        (n for n, pair in enumerate(zip(typed, meant, strict=False)) if len({*pair}) > 1), None
    )
    same = min(len(typed), len(meant)) if same is None else same
    ours, theirs = typed[same:], meant[same:]
    swapped = ours[1::-1] + ours[2:]
    return theirs in (ours[1:], swapped) or theirs[1:] in (ours, ours[1:])
