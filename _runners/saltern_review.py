"""Why this value, what would change, and is it safe to merge. See docs/review.md."""

from collections.abc import Callable
from typing import Any

from saltern.errors import SalternError
from saltern.review import on_master
from saltern.review.sources import tree

__virtualname__ = "saltern"


def __virtual__() -> str:
    return __virtualname__


def explain(
    minion: str,
    key: str | None = None,
    env: str | None = None,
    unmask: bool = False,
    markdown: bool = False,
    full: bool = False,
) -> dict[str, Any]:
    """Show every layer that touched a pillar key or, with no key, the files that a minion loads.

    The exit code is 0, or 1 if the key does not exist, or 3 if the pillar does not compile.

    env
        The environment to look in. By default it is the minion's own.

    unmask
        Show values. They then also reach the job cache and the event bus.

    markdown, full
        Write Markdown. Cut no list or value short.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.explain web1 nginx:port
        salt-run saltern.explain web1
    """
    words = str(minion), _text(key), _text(env)
    return _answer(
        lambda opts: on_master.explain(opts, *words, unmask=unmask is True), markdown, full
    )


def render(
    minion: str,
    sls: str | None = None,
    env: str | None = None,
    unmask: bool = False,
    ignore: str | list[str] | None = None,
    strict: bool = False,
    markdown: bool = False,
    full: bool = False,
) -> dict[str, Any]:
    """Show the states that a minion would run, in order, and the files that they would write.

    The minion is not contacted. The exit code is 0, or 1 if there is an error.

    sls
        These SLS, separated by commas, and not the highstate.

    env
        The environment to look in. By default it is the minion's own.

    unmask
        Show values and contents. They then also reach the job cache and the event bus.

    ignore, strict, markdown, full
        As for ``saltern.check``.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.render web1
        salt-run saltern.render web1 nginx env=feature/x unmask=True
    """
    words = str(minion), ",".join(_list(sls)), _text(env)
    choices: dict[str, Any] = {"ignore": _list(ignore), "unmask": unmask is True, "strict": strict}
    return _answer(lambda opts: on_master.render(opts, *words, **choices), markdown, full)


def diff(
    base: str,
    branch: str,
    target: str = "*",
    unmask: bool = False,
    markdown: bool = False,
    full: bool = False,
) -> dict[str, Any]:
    """Show what merging a branch would change: pillar, states, managed files and restarts.

    The exit code is 0 for the same, 1 for different and 3 for broken.

    target
        Only these minions: a compound target.

    unmask
        Show values. They then also reach the job cache and the event bus.

    markdown, full
        Write Markdown. Cut no list or value short.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.diff base feature/x
        salt-run saltern.diff base feature/x target='web*' markdown=True
    """
    words = str(base), str(branch), str(target)
    return _answer(lambda opts: on_master.diff(opts, *words, unmask=unmask is True), markdown, full)


def check(
    env: str = "base",
    ignore: str | list[str] | None = None,
    strict: bool = False,
    markdown: bool = False,
    full: bool = False,
) -> dict[str, Any]:
    """Compile every accepted minion's pillar, states and templates, and report their faults.

    Whatever the deploy would refuse is an error. The exit code is 0, or 1 if there is an error.

    ignore
        Kinds of warning to leave out, such as ``unused,grain-match``, or ``wipe-out``.

    strict
        Fail on warnings too.

    markdown, full
        Write Markdown. Cut no list short.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.check
        salt-run saltern.check feature/x strict=True
    """
    return _answer(
        lambda opts: on_master.check(opts, str(env), _list(ignore), strict=strict), markdown, full
    )


def export(target: str = "*") -> dict[str, Any]:
    """Print the accepted minions and their grains as JSON, for `bin/saltern` to use elsewhere.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.export > minions.json
    """
    return _answer(lambda opts: on_master.export(opts, str(target)))


def _text(argument: object) -> str | None:
    """Salt's command line turns `80` into a number."""
    return None if argument is None else str(argument)


def _list(argument: object) -> list[str]:
    if isinstance(argument, list):
        return [*map(str, argument)]
    return str(argument).split(",") if argument else []


def _answer(
    question: Callable[[Any], dict[str, Any]], markdown: bool = False, full: bool = False
) -> dict[str, Any]:
    try:
        report = question(tree.master_options(__opts__["conf_file"]))
    except SalternError as error:
        report = {"error": str(error), "retcode": 2}
    __context__["retcode"] = report.get("retcode", 0)
    style = {"style": {"markdown": markdown, "full": full}} if markdown or full else {}
    return {**report, **style, "outputter": "saltern_report"}
