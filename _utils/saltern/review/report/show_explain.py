"""The story of a key, and the tree of a minion's files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.review.report import show_diff
from saltern.review.report.page import Page, Section, Span, width
from saltern.review.report.wording import count, place

KEYS_SHOWN = 30

# What a layer did: with values hidden, and with values shown.
_ACTIONS = {
    "set": ("sets it", "sets it to {value}"),
    "replace": ("overrides {earlier}", "overrides {previous} from {earlier} with {value}"),
    "merge": ("merges into it", "merges into it"),
    "extend": ("adds to the list", "extends {previous} to {value}"),
    "reduce": ("takes from the list", "reduces {previous} to {value}"),
    "keep": ("gives way to {earlier}", "gives way to {previous} from {earlier}"),
    "remove": ("removes it", "removes {previous}"),
}
_VERBS = {"set": "sets", "replace": "overrides", "merge": "merges into", "extend": "adds to"}
_VERBS |= {"reduce": "takes from", "keep": "gives way on", "remove": "removes"}
_REASONS = {
    "config": "stack config",
    "ext_pillar": "external pillar",
    "mapping": "class mapping",
    "node": "reclass node",
    "tag": "tag for",
    "top": "top file",
}

Facts = Mapping[str, Any]


def write(page: Page, report: Facts) -> None:
    whose: list[Span] = [(report["minion"], "name"), " in ", (report["env"], "name")]
    title: list[Span]
    if report["errors"]:
        section = page.section("The pillar of ", *whose, " ", ("does not compile", "bad"))
        for error in report["errors"]:
            show_diff.add_problem(page, section, {**error, "minions": []}, 1)
    if "files" in report:
        title = ["Files loaded up to there"] if report["errors"] else ["Files of ", *whose]
        _tree(page.section(*title), report["files"])
        if report["missing"]:
            section = page.section(("Names that match no file", "strong"))
            for miss in report["missing"]:
                section.add((_place(miss), "place"), f"  {miss['name']}")
        return
    title = [(report["key"], "name"), " for ", *whose]
    if report["found"]:
        _value(page, page.section(*title), report)
    else:
        section = page.section(*title, " ", ("does not exist", "bad"))
        if removal := next(
            (each for each in report["layers"][::-1] if each["action"] == "remove"), None
        ):
            section.add((_place(removal), "place"), " removed it")
        if report.get("nearest"):
            section.add(f"Nearest: {', '.join(report['nearest'])}")
    _layers(page, report)
    if report["references"]:
        section = page.section(("References followed", "strong"))
        for step in report["references"]:
            value = (
                f" = {page.value(step['value'])}" if report["unmasked"] and "value" in step else ""
            )
            section.add(f"{step['key']} -> {step['target']}{value}  ", (_place(step), "place"))


def _place(facts: Facts) -> str:
    return place(facts["file"], facts["line"])


def _value(page: Page, section: Section, report: Facts) -> None:
    if "below" not in report:
        section.add((page.value(report["value"]), "good"))
        return
    shown, rest = page.first(report["below"], KEYS_SHOWN)
    rows = [(leaf["key"], page.value(leaf["value"]), _place(leaf)) for leaf in shown]
    column = width(key + value for key, value, _ in rows)
    for key, value, where in rows:
        gap = " " * max(column - len(key + value), 0)
        section.add(f"{key}: ", (value, "good"), f"{gap}  ", (where, "place"))
    if rest:
        section.add((f"and {count(len(rest), 'more key')}", "faint"))


def _layers(page: Page, report: Facts) -> None:
    layers = report["layers"]
    if not layers:
        if report["found"]:
            page.section("No file sets it: it comes from Salt or from the dialect itself.")
        return
    section = page.section(("Layers, first to last", "strong"))
    numbers = {_place(layer): f"layer {number}" for number, layer in enumerate(layers, 1)}
    column = width(numbers)
    for number, layer in enumerate(layers, 1):
        label = f"{number}.".ljust(len(str(len(layers))) + 2)
        action = _action(page, layer, numbers, report["unmasked"])
        where = f"{_place(layer):{column}}"
        section.add(label, (where, "place"), f"  {action} ", (f"({layer['strategy']})", "faint"))
        for depth, step in enumerate(layer["loaded_by"]):
            at = f" at {_place(step)}" if step["file"] else ""
            start = "loaded by" if depth == 0 else "  through"
            if at or step["why"] == "mapping":
                section.add((f"{' ' * len(label)}  {start} {_reason(step)}{at}", "faint"))
    if report["found"] and layers[-1]["action"] == "remove":
        section.add("It stays: that source removed it from its own data, not from earlier pillars.")


def _action(page: Page, layer: Facts, numbers: Mapping[str, str], unmasked: bool) -> str:
    if layer.get("keys"):
        verbs = defaultdict(list)
        for name, action in layer["keys"].items():
            verbs[_VERBS[action]].append(name)
        return "; ".join(f"{verb} {page.names(names)}" for verb, names in verbs.items())
    sides = {side: layer[side] for side in ("previous", "value") if side in layer}
    earlier = numbers[_place(layer["earlier"])] if "earlier" in layer else "an earlier value"
    brief, with_values = _ACTIONS[layer["action"]]
    if not unmasked or any(isinstance(value, dict) and value for value in sides.values()):
        return brief.format(earlier=earlier)
    shown = {side: page.value(value) for side, value in sides.items()}
    return with_values.format(earlier=earlier, **shown)


def _reason(step: Facts) -> str:
    why = _REASONS.get(step["why"]) or step["why"]
    return f"{why} '{step['detail']}'" if step["detail"] else why


def _tree(section: Section, loads: Sequence[Facts]) -> None:
    rows: list[tuple[str, str, str]] = []

    def add(load: Facts, lead: str, indent: str) -> None:
        rows.append(
            (lead, load["file"], _reason(load) + (f", line {load['line']}" if load["line"] else ""))
        )
        for number, child in enumerate(load["loads"], 1):
            branch, stem = ("└─ ", "   ") if number == len(load["loads"]) else ("├─ ", "│  ")
            add(child, indent + branch, indent + stem)

    for load in loads:
        add(load, "", "")
    column = width(lead + file for lead, file, _ in rows)
    for lead, file, reason in rows:
        gap = " " * max(column - len(lead + file), 0)
        section.add((lead, "faint"), (file, "place"), f"{gap}  ", (reason, "faint"))
    if not rows:
        section.add("none")
