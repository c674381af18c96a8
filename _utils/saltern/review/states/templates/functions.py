"""`salt` for a template. A function that is not listed here is never called."""

import functools
import pickle
import posixpath
from collections.abc import Callable
from typing import Any

import salt.serializers.json
import salt.utils.data
import salt.utils.dictupdate
import salt.utils.url

from saltern.compat import versions
from saltern.compat.compiler import states as salts
from saltern.errors import suggestion
from saltern.pillar import PillarError
from saltern.pillar.yaml import documents
from saltern.review.states.inputs.cases import Reading
from saltern.review.states.inputs.catalog import Missing
from saltern.review.states.inputs.minion import OPTIONS
from saltern.review.states.inputs.watched import Watched
from saltern.review.states.unknown import OnlyTheMinionKnows, Unknowable

# Salt's own code runs for these, since it reads nothing but grains, pillar and the functions here.
_STOCK = {
    "defaults": "deepcopy merge update",
    "grains": "equals fetch filter_by get has_value item items ls",
    "hashutil": "base64_b64decode base64_b64encode base64_decodestring base64_encodestring digest "
    "hmac_compute hmac_signature md5_digest sha256_digest sha512_digest",
    "match": "compound filter_by glob grain grain_pcre ifelse ipcidr list pcre pillar pillar_pcre "
    "search_by",
    "network": "calc_net convert_cidr ip_in_subnet is_loopback is_private reverse_ip",
    "pillar": "fetch filter_by get item keys raw",
    "slsutil": "banner boolstr dir_exists file_exists findup merge merge_all path_exists update",
}
_IS_STOCK = {f"{module}.{name}" for module, names in _STOCK.items() for name in names.split()}
_PATHS = ("file.basename", "file.dirname", "file.join", "file.normpath")
# They change nothing that a template could see.
_IDLE = ("log.", "saltutil.sync_")
_ABSENT = object()


class Functions:
    """The functions of one render, with its `grains`, `pillar` and `opts`."""

    def __init__(self, reading: Reading, render_text: Callable[..., Any]) -> None:
        self.reading, self._render_text, ask = reading, render_text, reading.ask
        self.grains, self.pillar = Watched(ask, "grains"), Watched(ask, "pillar")
        self.opts = Watched(ask, "opts")
        self.opts.update(grains=self.grains, pillar=self.pillar)
        self.salt = _Salt(self.find)
        self._dunders = {
            "__grains__": self.grains,
            "__pillar__": self.pillar,
            "__opts__": reading.master.opts,
            "__salt__": self.salt,
            "__context__": {"matchers": _Salt(lambda name: functools.partial(self._match, name))},
        }

    def variables(self) -> dict[str, Any]:
        data = {"grains": self.grains, "pillar": self.pillar, "opts": self.opts}
        return {**data, "salt": self.salt, "proxy": Unknowable("proxy")}

    def find(self, name: str) -> Callable[..., Any]:
        if self.reading.master.may_call(name):
            return lambda *args, **kwargs: self._ask("call", name, arguments=(args, kwargs))
        if name in _IS_STOCK:
            return functools.partial(self._stock, name)
        if own := _OWN.get(name):
            return functools.partial(own, self)
        if name.startswith(_IDLE):
            return lambda *_, **__: True
        if name in _PATHS and self.grains.get("kernel") != "Windows":
            return getattr(posixpath, name.removeprefix("file."))
        if name.partition(".")[0] in ("config", *_STOCK):
            found = self.reading.ask("signature", "modules", name)
            if isinstance(found, Missing) and (
                hint := suggestion(name.split(".")[-1], found.names)
            ):
                raise PillarError(f"there is no function {name}.{hint}")
        raise OnlyTheMinionKnows(name)

    def serializer(self, name: str, action: str) -> Callable[..., Any]:
        if (function := f"{name}.{action}") not in self.reading.master.serializers:
            raise OnlyTheMinionKnows(f"the serializer {name}")
        return self.reading.master.serializers[function]

    def _stock(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name.startswith("pillar.") and (kwargs.get("pillarenv") or kwargs.get("saltenv")):
            raise OnlyTheMinionKnows(f"{name} from another environment")
        value = salts.call(name, self._dunders, args, kwargs)
        # From this release on, a change to the value does not reach pillar.
        is_copy = name.startswith("pillar.") and isinstance(value, dict | list)
        return versions.plain(value) if is_copy and self.reading.ask("release") >= 3008 else value

    def _ask(self, *question: Any, arguments: Any) -> Any:
        return pickle.loads(self.reading.ask(*question, pickle.dumps(arguments)))

    def _match(self, matcher: str, target: Any, opts: Any = None, **more: Any) -> Any:
        return self._ask("matches", matcher, arguments=(target, more))

    def _layers(self, key: str, delimiter: str | None, omit: dict[str, Any]) -> list[Any]:
        """What opts, grains, pillar and the master's options in pillar have at the key."""
        first, *deeper = key.split(delimiter) if delimiter else [key]
        skip = {name.removeprefix("omit_") for name, is_set in omit.items() if is_set}
        if deeper and not isinstance(OPTIONS.get(first, {}), dict | list):
            skip.add("opts")
        if not self.reading.ask("has_grains"):
            skip.add("grains")
        sources = {"opts": self.opts, "grains": self.grains, "pillar": self.pillar}
        sources["master"] = self.pillar.get("master", {})
        found = (
            salt.utils.data.traverse_dict_and_list(data, [first, *deeper], _ABSENT)
            for name, data in sources.items()
            if not skip & {name, "all"}
        )
        return [value for value in found if value is not _ABSENT]

    def config_get(
        self, key: str, default: Any = "", delimiter: str = ":", merge: Any = None, **omit: Any
    ) -> Any:
        if not (found := self._layers(str(key), delimiter, {} if merge else omit)):
            return default
        value = found.pop() if merge else found[0]
        for upper in reversed(found) if merge else ():
            is_deep = merge != "overwrite" and isinstance(upper, dict) and isinstance(value, dict)
            value = salt.utils.dictupdate.merge_recurse(value, upper) if is_deep else upper
        if isinstance(value, str) and value.startswith("sdb://"):
            raise OnlyTheMinionKnows("sdb")
        return value

    def config_option(self, value: str, default: Any = None, **omit: Any) -> Any:
        if omit.get("wildcard"):
            raise OnlyTheMinionKnows("config.option with a wildcard")
        return next(iter(self._layers(value, None, omit)), "" if default is None else default)

    def pillar_items(self, *keys: str, **more: Any) -> Any:
        if any(value for name, value in more.items() if name != "unmask"):
            raise OnlyTheMinionKnows("pillar.items with options")
        return self._stock("pillar.item", *keys) if keys else self.pillar.copy()

    def listing(self, saltenv: str | None = None, prefix: str = "", *, folders: bool) -> list[str]:
        return self.reading.ask(
            "listing", self._env(saltenv), prefix.strip("/"), folders
        ).splitlines()

    def list_states(self, saltenv: str | None = None) -> list[str]:
        names = (name for name in self.listing(saltenv, folders=False) if name.endswith(".sls"))
        return sorted({name[:-4].removesuffix("/init").replace("/", ".") for name in names})

    def get_file_str(self, path: str, saltenv: str | None = None) -> Any:
        if not path.startswith("salt://"):
            raise OnlyTheMinionKnows("a file that is not on the file server")
        name, env = salt.utils.url.parse(path)
        if (text := self.reading.ask("source", env or self._env(saltenv), name)) is True:
            raise PillarError(f"{path} is not UTF-8 text")
        return text

    def defaults_get(self, key: str, default: Any = "") -> Any:
        formula, _, below = key.partition(":")
        data = None
        if text := self.get_file_str(f"salt://{formula}/defaults.yaml", "base"):
            data = documents.parse(text, None) or {}
        elif text := self.get_file_str(f"salt://{formula}/defaults.json", "base"):
            data = salt.serializers.json.deserialize(text) or {}
        return salt.utils.data.traverse_dict_and_list(data, below, default) if below else data

    def renderer(
        self, path: str = "", string: str = "", default_renderer: str = "jinja|yaml", **more: Any
    ) -> Any:
        env, name = more.pop("saltenv", "base"), salt.utils.url.parse(path)[0]
        if (text := self.get_file_str(path, env) if path else string) is False:
            raise PillarError(f"there is no {path}")
        variables = {"sls": "", **more.pop("context", {}), **more}
        return self._render_text(self, text, env, name, default_renderer, variables)[0]

    def mine_get(
        self, tgt: Any, fun: Any, tgt_type: str = "glob", exclude_minion: bool = False
    ) -> Any:
        found = self._ask("mine", arguments=(tgt, fun, tgt_type))
        found.pop(self.grains["id"] if exclude_minion else None, None)
        return found

    def _env(self, given: str | None) -> str:
        return given or self.opts["saltenv"] or "base"


_OWN: dict[str, Callable[..., Any]] = {
    "config.get": Functions.config_get,
    "config.option": Functions.config_option,
    "cp.get_file_str": Functions.get_file_str,
    "cp.list_master": functools.partial(Functions.listing, folders=False),
    "cp.list_master_dirs": functools.partial(Functions.listing, folders=True),
    "cp.list_states": Functions.list_states,
    "defaults.get": Functions.defaults_get,
    "mine.get": Functions.mine_get,
    "pillar.data": Functions.pillar_items,
    "pillar.items": Functions.pillar_items,
    "pillar.ls": lambda self, *keys, **more: list(self.pillar_items(*keys, **more)),
    "slsutil.renderer": Functions.renderer,
    "slsutil.serialize": lambda self, serializer, obj, **more: self.serializer(
        serializer, "serialize"
    )(versions.plain(obj), **more),
    "slsutil.deserialize": lambda self, serializer, stream_or_string, **more: self.serializer(
        serializer, "deserialize"
    )(stream_or_string, **more),
}


class _Salt:
    """`salt['a.b']` and `salt.a.b` both find the function."""

    def __init__(self, find: Callable[[str], Any], module: str = "") -> None:
        self._find, self._module = find, module

    def __getitem__(self, name: str) -> Any:
        if self._module or "." in name:
            return self._find(self._module + name)
        return self._find if name == "get" else _Salt(self._find, f"{name}.")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __contains__(self, name: str) -> bool:
        return bool(self._find(name))

    def __iter__(self) -> Any:
        raise OnlyTheMinionKnows("the list of functions")
