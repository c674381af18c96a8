"""One import: lay the files out, look for clashes, and only then write to the site."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from saltern.common import disk, git
from saltern.deploy.checks import validate
from saltern.deploy.formulas import layout
from saltern.errors import SalternError
from saltern.importing import options, tops
from saltern.importing.copying import Copier
from saltern.importing.estate import Estate, is_served
from saltern.importing.report import Findings
from saltern.release import IMPORT_RECORD as RECORD
from saltern.review.sources import outline
from saltern.review.sources.state_files import StateFiles
from saltern.review.sources.tree import top_file

FORMAT = 1

_STATE_TOP, _PILLAR_TOP, _TOWER = validate.TOP_FILES
_OPTIONS = f"pillar/{tops.OPTIONS_SLS.replace('.', '/')}.sls"
# A new site's sample of layered pillar, without its comments. It would reach every minion.
_SAMPLE = {
    _TOWER: "base: - site/common - site/{{ minion_id }}",
    "pillar/site/common.sls": "site: domain: example.org mail: admin@${site:domain}",
}
_LARGEST_TEMPLATE = 2**20
_PATHS_AT_ONCE = 400

_TAKEN = (
    "The site has these names already. Rename yours in a copy of the old tree, or leave it out "
    "with the flag that is shown:"
)
_BOTH = "Changed both here and in the old tree. Delete the site's file to take the old tree's:"
_UNFIT = "The master would refuse these. Correct them in a copy of the old tree, or --exclude them:"
_SALT_KEY = (
    "The pillar key `salt` holds Saltern's settings. Rename yours in a copy of the old tree, or "
    "--exclude the file:"
)
_KEPT = "You have edited these since the last import, so they stay as they are:"
_OLD_PATHS = (
    "These name a folder of the old master. Make them relative, since each branch has its own:"
)
_INCLUDED = (
    "On a branch, Salt ignores what the state top file includes, unless the minions have "
    "`top_file_merging_strategy: merge_all`:"
)


@dataclass
class Outcome:
    """With clashes, nothing was written."""

    notes: Findings
    clashes: Findings
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


def move(estate: Estate, site: Path, exclude: Sequence[str] = ()) -> Outcome:
    site = site.resolve()
    for folder, _ in estate.folders:
        if folder == site or any(folder.is_relative_to(site / own) for own in ("states", "pillar")):
            raise SalternError(f"{folder} is this site's own; name the old master's folder")
    git_dir = git.run("-C", site, "rev-parse", "--absolute-git-dir").strip()
    record = disk.read_record(site / RECORD, FORMAT) or _first_record(site)
    sources = [_digest(bytes(folder.path)) for folder in estate.folders]
    if record["sources"] and not set(sources) & set(record["sources"]):
        # What came from another tree is the site's own by now.
        record["files"] = {}
    with tempfile.TemporaryDirectory(dir=git_dir, prefix="import-") as scratch:
        stage, paths = Path(scratch), _paths(site)
        copier = Copier(estate, site, paths, exclude)
        outcome, origins = Outcome(copier.notes, copier.clashes), copier.copy(stage)
        _read_through(stage, origins, estate, outcome)
        _add_own_files(stage, record["originals"], estate, outcome)
        files = {path: _fingerprint(stage / path) for path in sorted(_paths(stage))}
        _compare(site, paths, files, record["files"], outcome)
        entries = {p: git.Entry(git.LINK if (stage / p).is_symlink() else "", "") for p in files}
        for problem in (
            *validate.tree_problems(entries),
            *validate.file_problems(stage, entries, {}),
        ):
            outcome.clashes.add(_UNFIT, problem)
        if not outcome.clashes.lines:
            _write(stage, site, outcome, record | {"sources": sources, "files": files})
    return outcome


def _first_record(site: Path) -> dict[str, Any]:
    """The site's files that the import may replace, as if it had written them itself."""
    texts = {path: outline.read(str(site / path)) for path in (_STATE_TOP, _PILLAR_TOP, *_SAMPLE)}
    if any(re.sub("#.*", "", texts[path]).split() != _SAMPLE[path].split() for path in _SAMPLE):
        texts = {path: text for path, text in texts.items() if path not in _SAMPLE}
    return {"sources": [], "originals": texts, "files": {p: _fingerprint(site / p) for p in texts}}


def _read_through(stage: Path, origins: Mapping[str, Path], estate: Estate, to: Outcome) -> None:
    homes = {re.escape(str(folder.path)) for folder in (*estate.folders, *estate.homes)}
    # Without a config, the usual folders are the best guess.
    old_path = re.compile(rf"(?<![\w./-])({'|'.join(homes)}|/srv/(salt|pillar))(?![\w.-])")
    for path, origin in origins.items():
        is_read = path.endswith((".sls", ".jinja", ".py", ".cfg")) or not is_served(path)
        if is_read and (stage / path).lstat().st_size < _LARGEST_TEMPLATE:
            text = outline.read(str(stage / path))
            for number, line in enumerate(text.split("\n"), 1):
                if "/" in line and old_path.search(line) and not line.lstrip().startswith("#"):
                    to.notes.add(_OLD_PATHS, f"{path}:{number}")
            is_pillar = not is_served(path) and path.endswith((".sls", ".yml", ".yaml"))
            if is_pillar and re.search(r"""^['"]?salt['"]?\s*:""", text, re.MULTILINE):
                to.clashes.add(_SALT_KEY, f"{origin}: --exclude {path}")


def _add_own_files(stage: Path, originals: Mapping[str, str], estate: Estate, to: Outcome) -> None:
    """The joined top files, and the master's options."""
    name = top_file({"state_top": "top.sls"} | estate.options)
    for path, own in (_STATE_TOP, tops.own_states), (_PILLAR_TOP, tops.own_pillar):
        root = path.partition("/")[0]
        files = StateFiles([str(stage / root)])
        included = files.includes(name) if name in files.paths else ()
        for other in {file for _, sls in included for file in files.find(sls)} - {name}:
            text = tops.for_branches(_text(stage, f"{root}/{other}"), f"{root}/{other}")
            _replace(stage / root / other, text)
            if path == _STATE_TOP:
                to.notes.add(_INCLUDED, f"{root}/{other}")
        theirs = _text(stage, f"{root}/{name}") if name in files.paths else ""
        _replace(stage / path, tops.join(own(originals[path]), theirs, path))
    keep_tower = not os.path.lexists(stage / _TOWER)
    if keep_tower and _TOWER in originals:
        _replace(stage / _TOWER, re.sub(r" *- site/common\n", "", originals[_TOWER]))
    if os.path.lexists(stage / _OPTIONS):
        to.clashes.add(_TAKEN, f"the SLS {tops.OPTIONS_SLS}: --exclude {_OPTIONS}")
    _replace(stage / _OPTIONS, options.pillar(estate, to.notes, keep_tower=keep_tower))


def _compare(
    site: Path, paths: set[str], files: Mapping[str, str], last: Mapping[str, str], to: Outcome
) -> None:
    """Sort the files by what has changed since the `last` import: the old tree's, or the site's."""
    now = {path: _fingerprint(site / path) for path in paths & {*files, *last}}
    for path in sorted({*files, *last}):
        new, old, present = files.get(path), last.get(path), now.get(path)
        if present == new:
            continue
        if present in (None, old) or not old:
            (to.written if new else to.removed).append(path)
        elif new in (None, old):
            to.notes.add(_KEPT, path)
        else:
            to.clashes.add(_BOTH, path)
    foreign = paths - last.keys() - {path for path in now if now[path] == files.get(path)}
    origins = _as_served(files, paths)
    flags: dict[str, str] = {}
    newcomers = [(place, f"old:{place}") for place in origins]
    for newcomer, claim, other in layout.clashes(_as_served(foreign, paths), newcomers):
        path = origins[newcomer.removeprefix("old:")]
        # Half a formula is of no use.
        whole = re.match(rf"(states/salt|{layout.FOLDER}/[^/]+)(?=/)", path)
        claim = re.sub(r"SLS (states|pillar)\.", "SLS ", claim)
        flags.setdefault(whole[0] if whole else path, f"{claim} is taken by {other}")
    for path, cause in flags.items():
        to.clashes.add(_TAKEN, f"{cause}: --exclude {path}")


def _as_served(files: Collection[str], paths: set[str]) -> dict[str, str]:
    """Each file by its own path and, if it is a formula's, by its place in the states too."""
    places = {layout.place_of(name, paths): path for name, path in layout.served(files)}
    return places | {path: path for path in files}


def _write(stage: Path, site: Path, outcome: Outcome, record: dict[str, Any]) -> None:
    """If this is cut short, the next run finds the files that it wants, and goes on."""
    for path in outcome.removed:
        (site / path).unlink()
        with contextlib.suppress(OSError):
            os.removedirs((site / path).parent)
    # The record holds the site's own top files, so it is written before they are replaced.
    for path in sorted(
        [*outcome.written, RECORD], key=lambda p: (p in record["originals"], p == RECORD)
    ):
        if path == RECORD:
            disk.write_record(site / RECORD, FORMAT, record)
        else:
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(stage / path, site / path)
    # Unlike `git add`, this heeds no .gitignore that came along, and reads no name as a glob.
    changed = [*outcome.removed, *outcome.written, RECORD]
    for start in range(0, len(changed), _PATHS_AT_ONCE):
        some = changed[start : start + _PATHS_AT_ONCE]
        git.run("-C", site, "update-index", "--add", "--remove", "--replace", "--", *some)


def _paths(root: Path) -> set[str]:
    folders = [entry.name for entry in root.glob("[!.]*") if entry.name != "envs"]
    return {path for folder in folders for path in layout.on_disk(root, folder)}


def _text(stage: Path, path: str) -> str:
    try:
        return (stage / path).read_bytes().decode()
    except UnicodeError:
        raise SalternError(f"the old {path} is not UTF-8 text") from None


def _replace(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    disk.write_atomically(file, text, 0o644)


def _fingerprint(file: Path) -> str:
    return _digest(b"\0" + bytes(file.readlink()) if file.is_symlink() else file.read_bytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
