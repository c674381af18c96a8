"""GitStack: stack configs that live in git repositories, configured as git_pillar is."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from saltern.common.deadline import Interrupted
from saltern.common.environments import PLACEHOLDER
from saltern.common.git import Remote
from saltern.errors import suggestion
from saltern.pillar.errors import PillarError
from saltern.pillar.request import Request
from saltern.pillar.stacks import stack
from saltern.pillar.stacks.mirror import Mirror

log = logging.getLogger(__name__)

_OPTIONS = (
    *("stack", "root", "mountpoint", "base", "fallback", "all_saltenvs", "ref_types"),
    *("user", "password", "insecure_auth", "privkey", "passphrase", "ssl_verify", "proxy"),
    *("known_hosts", "ca_file", "update_interval"),
    # git_pillar's, with nothing to do here.
    *("env", "name", "pubkey", "refspecs", "depth", "disable_saltenv_mapping"),
)
_REF_FOLDERS = {"branch": "refs/heads/", "tag": "refs/tags/"}


@dataclass
class Source:
    """One configured remote."""

    branch: str
    url: str = field(repr=False)
    options: dict[str, Any] = field(repr=False)
    opts: Mapping[str, Any] = field(repr=False)

    def get(self, name: str, default: Any = "") -> Any:
        value = self.options.get(name, self.opts.get(f"git_pillar_{name}"))
        return default if value is None or value == "" else value

    @property
    def remote(self) -> Remote:
        return Remote(
            self.url,
            user=str(self.get("user")),
            password=str(self.get("password")),
            private_key=str(self.get("privkey")),
            passphrase=str(self.get("passphrase")),
            known_hosts=str(self.get("known_hosts")),
            ca_file=str(self.get("ca_file")),
            ssl_verify=bool(self.get("ssl_verify", True)),
            insecure_auth=bool(self.get("insecure_auth", False)),
            proxy=str(self.get("proxy")),
        )


def compile(
    request: Request, remotes: Sequence[Any] = (), single: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """One stack from the configs of all remotes. `single` is a remote given as a mapping."""
    if not (remotes or single):
        raise PillarError("the ext_pillar gitstack takes a list of remotes")
    configs = []
    for source in _sources([*remotes, *([single] if single else [])], request.opts):
        if not source.options.get("stack"):
            log.warning("gitstack skips %s: it has no `stack` option", source.remote)
            continue
        chosen = list(_chosen(request, source.options["stack"]))
        if chosen:
            checkout = _checkout(request, source)
            configs += [_path(request, source, checkout, config) for config in chosen]
    return stack.run(request, configs)


def _sources(remotes: Sequence[Any], opts: Mapping[str, Any]) -> Iterator[Source]:
    for remote in remotes:
        if isinstance(remote, str):
            remote = {remote: []}
        elif not isinstance(remote, Mapping):
            raise PillarError("a gitstack remote must be `BRANCH URL:` with a list of options")
        elif "repo" in remote:
            rest = {name: value for name, value in remote.items() if name not in ("repo", "branch")}
            remote = {f"{remote.get('branch', '')} {remote['repo']}": rest}
        for name, listed in remote.items():
            *branch, url = str(name).split(None, 1) or [""]
            source = Source("", url, {}, opts)
            source.branch = branch[0] if branch else str(source.get("branch", "master"))
            for option in listed if isinstance(listed, list) else [listed or {}]:
                if not isinstance(option, Mapping):
                    raise PillarError(f"each option of {source.remote} must be `name: value`")
                source.options.update(option)
            for option in source.options:
                if option not in _OPTIONS:
                    hint = suggestion(option, _OPTIONS)
                    raise PillarError(f"{source.remote} has the unknown option {option!r}.{hint}")
            yield source


def _chosen(request: Request, configured: Any) -> Iterator[str]:
    for item in configured if isinstance(configured, list) else [configured]:
        if isinstance(item, Mapping):
            yield from stack.choose(request, (), item)
        else:
            yield from stack.choose(request, (item,), {})


def _path(request: Request, source: Source, checkout: str, config: str) -> str:
    if mountpoint := str(source.options.get("mountpoint") or "").removeprefix("salt://").strip("/"):
        config = config.removeprefix(f"{mountpoint}/")
    inside = f"{source.get('root')}/{config}"
    if PLACEHOLDER in inside:
        inside = inside.replace(PLACEHOLDER, stack.environment(request))
    path = os.path.normpath(f"{checkout}/{inside}")
    if not path.startswith(f"{checkout}/"):
        raise PillarError(f"the stack config {config!r} is outside {source.remote}")
    return path


def _checkout(request: Request, source: Source) -> str:
    mirror, names = Mirror.of(request.opts["cachedir"], source.remote), _names(request, source)
    # One record for the whole compile, so that two entries for one remote agree on its commits.
    pinned = request.context.setdefault("saltern.mirrors", {})
    record = pinned.get(mirror.folder) or mirror.record()
    commit = _commit(mirror, record, source, names)
    # With nothing to serve, wait for a fetch; but not for a remote that is known to be down.
    fetched = commit is None and not (record.get("refs") and record.get("error"))
    if fetched:
        try:
            mirror.update()
        except Interrupted:
            # A first fetch may need longer than a compile has, so let it go on apart.
            mirror.keep_fresh(0, poll=False)
            raise
        record = mirror.record()
        commit = _commit(mirror, record, source, names)
    on_master = request.opts.get("__role") != "minion"
    interval = float(source.get("update_interval", 60))
    # Without a master nothing polls, so every compile starts a fetch for the next one.
    mirror.keep_fresh(interval if on_master or fetched else 0, poll=on_master)
    if commit is None:
        missing = f"{source.remote} has no branch or tag {' or '.join(map(repr, names))}"
        raise PillarError(record.get("error") or missing)
    pinned[mirror.folder] = record
    mirror.warn_if_failing(record, interval)
    return os.path.abspath(mirror.checkout(commit))


def _names(request: Request, source: Source) -> list[str]:
    """The ref to serve, and the one to fall back on."""
    if source.branch != PLACEHOLDER:
        return [source.branch]
    name = source.get("all_saltenvs") or stack.environment(request)
    if name == "base" and not source.get("all_saltenvs"):
        name = source.get("base", "master")
    return [str(each) for each in (name, source.get("fallback")) if each]


def _commit(mirror: Mirror, record: dict[str, Any], source: Source, names: list[str]) -> str | None:
    refs, kinds = record.get("refs") or {}, source.get("ref_types", ["branch", "tag", "sha"])
    for name in names:
        for kind, folder in _REF_FOLDERS.items():
            if kind in kinds and folder + name in refs:
                return refs[folder + name]
    # Only the administrator may name a commit. A minion could ask for one that was withdrawn.
    if refs and "sha" in kinds and not source.branch.strip("0123456789abcdef"):
        return mirror.repository.resolve(source.branch)
    return None
