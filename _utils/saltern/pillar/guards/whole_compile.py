"""Guards each compile on a master, ordinary pillar and other external pillars included."""

import functools
import io
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from saltern.compat.pillar import pillar_hooks
from saltern.compat.pillar.pillar_hooks import Compile
from saltern.errors import SalternError
from saltern.pillar.errors import PillarError
from saltern.pillar.guards import ciphertext, claims, paths, time_limit
from saltern.pillar.jinja import source_lines
from saltern.pillar.tracing import trace

log = logging.getLogger(__name__)

Data = dict[str, Any]


@functools.cache
def install() -> None:
    """A renderer calls this as a compile loads it, which is before that compile begins."""
    pillar_hooks.install(_compile, _render, _decrypt, claims.current)


def _compile(salt: Compile, step: Callable[[], Data]) -> Data:
    # Salt would let matchers and templates see `pillar=`, with which any minion can ask.
    override = {}
    try:
        if not claims.trusted(salt.opts, "pillar"):
            pillar_hooks.hookable.require()
            override = salt.take_override()
        if not claims.trusted(salt.opts, "grains"):
            pillar_hooks.hookable.require()
            # The renderer asks `config.get`, which would let the grain choose the master's keys.
            if "gpg_keydir" in salt.opts["grains"] and not salt.opts.get("gpg_keydir"):
                raise PillarError("the grain gpg_keydir needs the master option of that name")
        claimed = claims.Claims(salt.minion_id, salt.opts["grains"], salt.opts)
        with time_limit.of(salt.opts), claimed.running():
            pillar = step()
        if record := trace.current():
            record.quirks += ciphertext.forgotten(pillar, salt.opts)
    except SalternError as error:
        log.error("The pillar of %r does not compile: %s", salt.minion_id, error)
        salt.faults.append(error)
        return {"_errors": [str(error)]}
    if salt.faults:
        pillar["_errors"] = [*pillar.get("_errors", ()), *map(str, salt.faults)]
    return salt.merge(pillar, override) if override else pillar


def _decrypt(salt: Compile, pillar: Data, step: Callable[[], list[str]]) -> list[str]:
    keys, everywhere = ciphertext.decrypted_keys(salt.opts), ciphertext.has_gpg_pillar(salt.opts)
    if not (keys or everywhere):
        return step()
    found = ciphertext.places(pillar)
    meant = [text for key, text in found if everywhere or ciphertext.is_below(key, keys)]
    # Salt's message goes on to quote the ciphertext and what gpg printed.
    errors = ["".join(text.partition("': ")[:2]).removesuffix(": ") for text in step()]
    for key in ciphertext.left(pillar, ciphertext.messages(meant)):
        advice = "it cannot be decrypted, or is a copy under a key that decrypt_pillar leaves out"
        salt.faults.append(ciphertext.undecrypted(key, advice))
        functools.reduce(lambda data, name: data[name], key[:-1], pillar)[key[-1]] = None
    return errors


def _render(
    salt: Compile, path: str, is_top: bool, renderers: Any, step: Callable[..., Any]
) -> Any:
    """One file of ordinary pillar."""
    claimed = claims.current()
    if not claimed:
        return step(renderers)
    stages = _Stages(renderers, claimed)
    try:
        with time_limit.reading(path), claimed.following(claims.Pasted()) as pasted:
            data = step(stages)
        if isinstance(data, dict):
            _check_names(data if is_top else data.get("include"), pasted, salt)
            if "include" in data:
                pasted.refuse_key("include", "".join(stages.texts[:1]))
            if not stages.has_decrypted:
                ciphertext.check_shebangs(data, stages.texts[:1], salt.opts)
        return data
    except Exception as error:
        # Salt hides why a file did not render, since its own messages quote the file. Ours do not.
        if isinstance(error, PillarError):
            texts = stages.texts or [""]
            salt.faults.append(
                error.at(path, source_lines.of_line(texts[0], texts[-1], error.line))
            )
        elif isinstance(error.__context__, PillarError):
            salt.faults.append(error.__context__.at(path, getattr(error, "line_num", None)))
        raise


def _check_names(names: Any, pasted: claims.Pasted, salt: Compile) -> None:
    """`names` is a top file's data or a list of includes."""
    if isinstance(names, dict):
        for target, below in names.items():
            pasted.refuse_matcher(str(target))
            _check_names(below, pasted, salt)
    elif isinstance(names, list):
        for name in names:
            for text in map(str, name if isinstance(name, dict) else [name]):
                paths.check_sls_name(text, pasted, salt.minion_id, salt.available)


class _Stages(Mapping[str, Any]):
    """Salt's renderers, each of which is checked as one file goes through it."""

    def __init__(self, renderers: Any, claimed: claims.Claims) -> None:
        self._renderers, self._claims = renderers, claimed
        self.texts: list[str] = []
        self.has_decrypted = False

    def __iter__(self) -> Iterator[str]:
        return iter(self._renderers)

    def __len__(self) -> int:
        return len(self._renderers)

    def __getitem__(self, name: str) -> Any:
        theirs = self._renderers[name]

        def render(data: Any, *args: Any, **kwargs: Any) -> Any:
            text = data.getvalue() if isinstance(data, io.StringIO) else None
            if text is not None:
                self.texts.append(text)
                self._claims.file.check(text, name)
            expected = ciphertext.messages(text or data) if name == "gpg" else set()
            result = theirs(data, *args, **kwargs)
            self.has_decrypted |= name == "gpg"
            ciphertext.check_decrypted(result, expected)
            if name != "jinja" and (name == "py" or isinstance(result, io.StringIO)):
                output = result.getvalue() if isinstance(result, io.StringIO) else None
                self._claims.guess(text or "", output)
            return result

        return render
