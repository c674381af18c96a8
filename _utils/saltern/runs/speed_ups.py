"""Turns the speed-ups on in this process. Each whose probe fails leaves its work to Salt."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from saltern.common.options import option
from saltern.compat.runs import file_client, jinja, keys, loaders
from saltern.runs import templates
from saltern.runs.run import Run


def is_wanted(opts: Mapping[str, Any]) -> bool:
    return bool(option(opts, "accelerate", True))


def new_run(opts: Mapping[str, Any]) -> Run | None:
    is_possible = not file_client.requests_pass_one_method.failure
    return Run(opts) if is_possible and is_wanted(opts) else None


def install(opts: Mapping[str, Any]) -> None:
    """The loader files of one release may call this in another's library."""
    if is_wanted(opts):
        _install()


@functools.cache
def _install() -> None:
    if not loaders.mapping_follows_from_folders.failure:
        loaders.install(is_wanted)
    if not file_client.requests_pass_one_method.failure:
        file_client.install(new_run)
    if not keys.is_read_in_one_place.failure:
        keys.install()
    if not jinja.renders_in_a_sandbox.failure:
        jinja.install(_compile, _load_yaml, _import)


def _compile(opts: Mapping[str, Any], salts_way: Any, *about: Any) -> Any:
    return templates.compiled(opts, salts_way, *about) if is_wanted(opts) else salts_way()


def _load_yaml(opts: Mapping[str, Any], salts_way: Any, text: str) -> Any:
    return templates.parsed(salts_way, text) if is_wanted(opts) else salts_way()


def _import(opts: Mapping[str, Any], salts_way: Any, template: Any, env: str) -> Any:
    run = file_client.current_run(opts)
    return run.imports.module(salts_way, template) if run and run.commit(env) else salts_way()
