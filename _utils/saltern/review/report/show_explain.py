"""The story of a key, and the tree of a minion's files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.review.report import show_diff
from saltern.review.report.printout import Printout, Section, Span, width
from saltern.review.report.wording import place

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


def write(out: Printout, report: Facts) -> None:
    whose: list[Span] = [(report["minion"], "name"), " in ", (report["env"], "name")]
    title: list[Span]
    if report["errors"]:
        section = out.section("The pillar of ", *whose, " ", ("does not compile", "bad"))
        for error in report["errors"]:
            show_diff.add_problem(out, section, {**error, "minions": []}, 1)
    if "files" in report:
        title = ["Files loaded up to there"] if report["errors"] else ["Files of ", *whose]
        _tree(out.section(*title), report["files"])
        if report["missing"]:
            section = out.section(("Names that match no file", "strong"))
            for miss in report["missing"]:
                section.add((_place(miss), "place"), f"  {miss['name']}")
        return
    title = [(report["key"], "name"), " for ", *whose]
    if report["found"]:
        _value(out, out.section(*title), report)
    else:
        section = out.section(*title, " ", ("does not exist", "bad"))
        if removals := [each for each in report["layers"] if each["action"] == "remove"]:
            section.add((_place(removals[-1]), "place"), " removed it")
        if report.get("nearest"):
            section.add(f"Nearest: {', '.join(report['nearest'])}")
    _layers(out, report)
    if report["references"]:
        section = out.section(("References followed", "strong"))
        for step in report["references"]:
            is_shown = report["unmasked"] and "value" in step
            value = f" = {out.value(step['value'])}" if is_shown else ""
            section.add(f"{step['key']} -> {step['target']}{value}  ", (_place(step), "place"))


def _place(facts: Facts) -> str:
    return place(facts["file"], facts["line"])


def _value(out: Printout, section: Section, report: Facts) -> None:
    if "below" not in report:
        section.add((out.value(report["value"]), "good"))
        return
    shown, rest = out.first(report["below"], KEYS_SHOWN)
    rows = [(leaf["key"], out.value(leaf["value"]), _place(leaf)) for leaf in shown]
    column = width(key + value for key, value, _ in rows)
    for key, value, where in rows:
        gap = " " * max(column - len(key + value), 0)
        section.add(f"{key}: ", (value, "good"), f"{gap}  ", (where, "place"))
    section.and_more(rest, "key")


def _layers(out: Printout, report: Facts) -> None:
    layers = report["layers"]
    if not layers:
        if report["found"]:
            out.section("No file sets it: it comes from Salt or from the dialect itself.")
        return
    section = out.section(("Layers, first to last", "strong"))
    column = width(map(_place, layers))
    for number, layer in enumerate(layers, 1):
        label = f"{number}.".ljust(len(str(len(layers))) + 2)
        action = _action(out, layer, report["unmasked"])
        where = f"{_place(layer):{column}}"
        section.add(label, (where, "place"), f"  {action} ", (f"({layer['strategy']})", "faint"))
        for depth, step in enumerate(layer["loaded_by"]):
            at = f" at {_place(step)}" if step["file"] else ""
            start = "loaded by" if depth == 0 else "  through"
            if at or step["why"] == "mapping":
                section.add((f"{' ' * len(label)}  {start} {_reason(step)}{at}", "faint"))
    if report["found"] and layers[-1]["action"] == "remove":
        section.add("It stays: that source removed it from its own data, not from earlier pillars.")


def _action(out: Printout, layer: Facts, unmasked: bool) -> str:
    if layer.get("keys"):
        verbs = defaultdict(list)
        for name, action in layer["keys"].items():
            verbs[_VERBS[action]].append(name)
        return "; ".join(f"{verb} {out.names(names)}" for verb, names in verbs.items())
    sides = {side: layer[side] for side in ("previous", "value") if side in layer}
    earlier = f"layer {layer['earlier_layer']}" if "earlier" in layer else "an earlier value"
    brief, with_values = _ACTIONS[layer["action"]]
    if not unmasked or any(isinstance(value, dict) and value for value in sides.values()):
        return brief.format(earlier=earlier)
    shown = {side: out.value(value) for side, value in sides.items()}
    return with_values.format(earlier=earlier, **shown)


def _reason(step: Facts) -> str:
    why = _REASONS.get(step["why"]) or step["why"]
    return f"{why} '{step['detail']}'" if step["detail"] else why


def _tree(section: Section, loads: Sequence[Facts]) -> None:
    rows: list[tuple[str, str, str]] = []

    def add(load: Facts, lead: str, indent: str) -> None:
        line = f", line {load['line']}" if load["line"] else ""
        rows.append((lead, load["file"], _reason(load) + line))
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
