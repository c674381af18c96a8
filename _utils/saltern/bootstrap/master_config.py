"""From the `master` settings to the master's options, its roots and its files of secrets."""

import glob
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.utils.dictupdate

from saltern.bootstrap.settings import find_clone
from saltern.common import config_files, git
from saltern.common.environments import PLACEHOLDER
from saltern.deploy import bus
from saltern.deploy.site import BASE, ENVS, ROOT_LINKS, Site
from saltern.errors import SalternError
from saltern.identities.master import trust
from saltern.secrets import public_keys

ROOTS = {"file_roots": "states", "pillar_roots": "pillar"}

# Secrets live in files of their own, since `pillar_opts` and `config.get` show the options.
_SECRETS = {
    "ssh_key_file": ("repo", "ssh_key"),
    "known_hosts_file": ("repo", "known_hosts"),
    "token_file": ("repo", "token"),
    "secret_file": ("webhook", "secret"),
}


def derive(settings: Mapping[str, Any], opts: Mapping[str, Any]) -> dict[str, Any]:
    """The `master` section with `config` complete, and what else `salt.master` needs."""
    master, config_dir = settings["master"], Path(settings["config_dir"])
    current = config_files.read(config_dir, "master")
    site = Site(Path(master["envs"]))
    config = _relocated(master["config"], site)
    # A master that already runs as root keeps doing so: its keys and caches are root's.
    user = current.get("user", "root" if (config_dir / "master").exists() else "salt")
    config = {"user": user, "saltern.master_minion": opts["id"], **config}
    config["schedule"] = {name: job for name, job in (config.get("schedule") or {}).items() if job}
    config["engines"] = [*(config.get("engines") or []), {"saltern_master": {}}]
    config["ext_pillar"] = [*(config.get("ext_pillar") or []), {"saltern_guard": {}}]
    trusted = trust.master_options(master["identity_parents"])
    salt.utils.dictupdate.update(config, trusted, merge_lists=True)
    files = _secret_files(master, config_dir / "saltern")
    ours = {"envs": str(site.envs), **_remote(master, current, opts), **files}
    secret_file = ours.pop("secret_file", None)
    if master["webhook"]["port"]:
        if not secret_file:
            raise SalternError("the webhook needs a secret: set salt:master:webhook:secret")
        webhook = {key: value for key, value in master["webhook"].items() if key != "secret"}
        ours["webhook"] = {**webhook, "secret_file": secret_file}
    roots = {kind: _roots(site, kind, config.pop(kind, None) or {}) for kind in ROOTS}
    config |= {f"saltern.{key}": value for key, value in ours.items() if value or value == []}
    return {
        **{key: master[key] for key in ("service", "envs")},
        "user": config["user"],
        "config": config,
        "roots": {**roots, "include": [f"{glob.escape(str(site.config))}/*.conf"]},
        "restart_request": str(site.restart_request),
        "secrets": {
            files[name]: f"salt:master:{section}:{key}" if master[section][key] else None
            for name, (section, key) in _SECRETS.items()
            if name in files
        },
        "gpg": {
            "keydir": (current | config).get("gpg_keydir") or str(config_dir / "gpgkeys"),
            "label": master["gpg_key"] and str(master["gpg_key"]),
            "public": str(config_dir / public_keys.FOLDER / f"{opts['id']}.asc"),
        },
        "own_minion": _own_minion(current | config),
    }


def _secret_files(master: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """A file put there by hand counts too: a deploy key cannot come from the repository."""
    return {
        name: str(folder / key)
        for name, (section, key) in _SECRETS.items()
        if master[section][key] or (folder / key).exists()
    }


def _remote(
    master: Mapping[str, Any], current: Mapping[str, Any], opts: Mapping[str, Any]
) -> dict[str, Any]:
    repo = master["repo"]
    found = master["clone"] or find_clone(opts, current.get("saltern.clone"))
    url = repo["url"] or (found and _ask_clone(found, "remote", "get-url", "origin"))
    base_branch = repo["base_branch"]
    if not url and found:
        # Here the "default branch" is whatever is checked out, which must not move production.
        url = found
        checked_out = _ask_clone(found, "symbolic-ref", "--short", "HEAD")
        base_branch = base_branch or current.get("saltern.base_branch") or checked_out
    url = url or current.get("saltern.remote")
    if not url:
        raise SalternError("no clone in /srv/salt: set salt:master:repo:url or salt:master:clone")
    return {
        "clone": found and str(found),
        "remote": str(url),
        "base_branch": base_branch,
        # An empty list would be dropped as unset, and allow every branch.
        "branches": repo["branches"] or [BASE],
        "tags": repo["tags"],
        "token_user": repo["user"],
        "ca_file": repo["ca_file"],
    }


def _ask_clone(clone: Path | str, *question: str) -> str | None:
    try:
        with git.trusting_any_owner() as env:
            return git.run("-C", clone, *question, env=env).strip()
    except git.GitError:
        return None


def _roots(site: Site, kind: str, more: Any) -> dict[str, list[str]]:
    """The branch's own folder first, then the administrator's further roots."""
    if not isinstance(more, Mapping) or not all(isinstance(v, list) for v in more.values()):
        raise SalternError(f"salt:master:config:{kind} must map environments to lists of folders")
    link = next(link for link, folder in ROOT_LINKS.items() if folder == ROOTS[kind])
    own = {
        BASE: [str(site.envs / BASE / ROOTS[kind])],
        PLACEHOLDER: [str(site.envs / PLACEHOLDER / link)],
    }
    roots = {env: [*own.get(env, []), *more.get(env, [])] for env in {**own, **more}}
    # A branch is to run as it will once it is merged, so it has base's formulas too.
    in_base, in_branch = f"{site.envs / BASE}/", f"{site.envs / PLACEHOLDER}/"
    inherited = [str(root).replace(in_base, in_branch) for root in more.get(BASE, [])]
    return roots | {PLACEHOLDER: list(dict.fromkeys(roots[PLACEHOLDER] + inherited))}


def _own_minion(config: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "master": bus.local_address(config),
        "master_port": config.get("ret_port", 4506),
        "transport": config.get("transport", "zeromq"),
        "grains": {"salt_master": True},
    }


def _relocated(value: Any, site: Site) -> Any:
    """Pillar names paths below /srv/salt/envs; they follow when `envs` is elsewhere."""
    if isinstance(value, Mapping):
        return {key: _relocated(item, site) for key, item in value.items()}
    if isinstance(value, list):
        return [_relocated(item, site) for item in value]
    if isinstance(value, str) and value.startswith(f"{ENVS}/"):
        return f"{site.envs}{value.removeprefix(ENVS)}"
    return value
