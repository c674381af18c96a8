"""Stock modules on an identity: they run unchanged, and they alone see its login.

The hub loads them once, with no login. Each identity's job is a fork of that, so whatever they
keep in globals is gone when the job ends.
"""

import contextlib
import functools
import importlib
import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import salt.loader
import salt.utils.args
import salt.utils.platform
import salt.utils.templates

from saltern.compat.hub.loaders import View
from saltern.compat.hub.runtime import SaltRuntime
from saltern.compat.probes import mentions, probe
from saltern.compat.versions import hide, plain
from saltern.errors import SalternError, describe, suggestion

log = logging.getLogger(__name__)


@probe("hub confines stock modules", "identities run no stock modules")
def hides_login() -> bool:
    import salt.modules.file

    renders = (salt.modules.file.get_managed, salt.modules.file.apply_template_on_contents)
    return all(mentions(function, "TEMPLATE_REGISTRY") for function in renders) and mentions(
        salt.loader.lazy.LazyLoader._load_module, "loaded_files"
    )


class StockRuntime(SaltRuntime):
    """The loaders for all members that have the same stock modules."""

    def __init__(self, opts: dict[str, Any], policy: ModuleType, stock: Any) -> None:
        hides_login.require()
        super().__init__(opts, policy, stock)
        self._stock, self._policy = stock, policy
        self._proxy: dict[str, Any] = {}
        # The loaders of the proxy module and its grains. Their `__context__` outlasts a state run.
        self._beside: list[Any] = []
        self._signed_in: Any = None
        self._opts: dict[str, Any] | None = None
        self._outside: View | None = None
        typed = {**opts, "proxy": {"proxytype": stock.proxytype}} if stock.proxytype else opts
        _forget_failed_imports(stock.proxytype)
        for loader in (self.loaders.functions, self.loaders.states):
            _keep_utils_off_the_path(loader)
        was_proxy = salt.utils.platform.is_proxy
        salt.utils.platform.is_proxy = lambda: bool(stock.proxytype)
        try:
            with self._bound(View(dict(typed))):
                if stock.proxytype:
                    self._load_proxy(typed, stock.proxytype)
                self.loaders.functions.load_own()
                self.loaders.states.load_own()
        finally:
            salt.utils.platform.is_proxy = was_proxy

    def serve(
        self,
        login: Callable[[], Any],
        connecting: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> None:
        """Give this process to one identity. It connects when a stock function is first called."""
        self._login, self._connecting = login, connecting
        salt.utils.platform.is_proxy = lambda: bool(self._stock.proxytype)
        functions, states = self.loaders.functions, self.loaders.states
        functions.adapt_own, states.adapt_own = self._function, self._state
        renderers = salt.utils.templates.TEMPLATE_REGISTRY
        renderers.update({name: self._template(render) for name, render in renderers.items()})

    def ping(self) -> bool:
        """What the proxy module says, if it has a `ping`."""
        with self._inside():
            return bool(self._proxy.get(f"{self._stock.proxytype}.ping", lambda: True)())

    def device_grains(self, opts: dict[str, Any], login: Callable[[], Any]) -> dict[str, Any]:
        """Connect, and read what a proxy of this type would add to Salt's core grains."""
        self.loaders.bind(View(opts))
        self.serve(login)
        found: dict[str, Any] = {}
        with contextlib.closing(self), self._inside():
            given = {"proxy": self._proxy, "grains": found}
            readers = [self._grains[name] for name in self._grains._dict]
            for read in (*readers, self._proxy.get(f"{self._stock.proxytype}.grains")):
                # Salt, too, goes on without a grain that fails.
                try:
                    wanted = salt.utils.args.get_function_argspec(read).args if read else ()
                    found |= (read and read(**{k: given[k] for k in wanted if k in given})) or {}
                except Exception:
                    log.warning("A grain of %s could not be read", opts["id"], exc_info=True)
        return found

    def close(self) -> None:
        """End the connection, if there is one."""
        if self._opts is not None:
            with self._inside(), self._connecting():
                self._proxy[f"{self._stock.proxytype}.shutdown"](self._opts)

    def _load_proxy(self, opts: dict[str, Any], name: str) -> None:
        loaders, named = self.loaders, {"loaded_base_name": self.loaders.prefix}
        proxy = salt.loader.proxy(opts, loaders.functions, utils=loaders.utils, **named)
        _keep_utils_off_the_path(proxy)
        if f"{name}.init" not in proxy:
            near = "" if self._stock.packages else suggestion(name, proxy.file_mapping)
            cause = proxy.missing_fun_string(f"{name}.init") + (near or loaders.functions.advice)
            raise SalternError(f"The proxytype {name!r} does not load: {cause}")
        if f"{name}.provider" in proxy._dict:
            raise SalternError(f"{name} is a provider: give it an `identities` entry of its own")
        own = [key for key in proxy._dict if key.startswith(f"{name}.")]
        self._proxy.update({key: self._logged_in(proxy[key]) for key in own})
        for loader in (loaders.utils, loaders.functions, loaders.states):
            loader.pack["__proxy__"] = self._proxy
        self._grains = salt.loader.grain_funcs(opts, self._proxy, **named)
        self._grains.pack["__utils__"] = loaders.utils
        if name in self._grains.file_mapping:
            self._grains._load_module(name)
        self._beside = [proxy, self._grains]

    def _logged_in(self, function: Any) -> Callable[..., Any]:
        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            with self._inside():
                return function(*args, **kwargs)

        return run

    def _function(self, name: str, function: Any) -> Callable[..., Any]:
        if self._outside is not None:
            return self._logged_in(function)

        whole = inspect.signature(function)
        supplied = [key for key in whole.parameters if key in self._stock.supplied_arguments]
        left = [one for key, one in whole.parameters.items() if key not in supplied]
        signature = whole.replace(parameters=left)

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            named = dict(zip(signature.parameters, args, strict=False)) | kwargs
            self._policy.check_stock_arguments(self._stock, name, named)
            with self._inside():
                if not supplied:
                    return function(*args, **kwargs)
                signature.bind(*args, **kwargs)
                return function(
                    **named, **{key: self._sign_in().arguments[key] for key in supplied}
                )

        if supplied:
            # Salt reads the signature of the innermost function, to check a caller's arguments.
            vars(run)["__signature__"] = signature
            del vars(run)["__wrapped__"]
        return run

    def _state(self, name: str, function: Any) -> Callable[..., Any]:
        checked = self._policy.failing_cleanly(name, self._function(name, function))

        @functools.wraps(checked)
        def run(*args: Any, **kwargs: Any) -> Any:
            try:
                return checked(*args, **kwargs)
            except SalternError as error:
                # These two hooks come before a state, which will then give the cause.
                if name.endswith((".mod_init", ".mod_aggregate")):
                    return name.endswith(".mod_aggregate") and args[0]
                subject = kwargs.get("name", args[0] if args else None)
                return {"name": subject, "result": False, "changes": {}, "comment": str(error)}

        return run

    def _template(self, render: Callable[..., Any]) -> Callable[..., Any]:
        """A template that a stock module renders is the user's, and may do what an SLS may."""

        def run(*args: Any, **context: Any) -> Any:
            outside, functions = self._outside, self.loaders.functions
            if outside is None:
                return render(*args, **context)
            helpers, self._outside, functions.helpers = functions.helpers, None, None
            try:
                with self._bound(outside):
                    own = {"opts": outside.opts, "pillar": outside.opts["pillar"]}
                    return render(*args, **context | own)
            finally:
                self._outside, functions.helpers = outside, helpers

        return run

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        """The view of stock code: options and pillar with the login, and the helpers."""
        if self._outside is not None:
            yield
            return
        login, outside = self._sign_in(), self.loaders.view
        pillar = hide({**plain(outside.opts["pillar"]), **login.pillar})
        opts = {**outside.opts, **login.options, "pillar": pillar}
        for loader in self._beside:
            loader.opts = opts
            loader.pack.update(__opts__=opts, __grains__=opts["grains"], __pillar__=pillar)
        self._outside, self.loaders.functions.helpers = outside, login.helpers
        try:
            with self._bound(View(opts, outside.context)):
                if self._stock.proxytype and self._opts is None:
                    self._connect(opts)
                yield
        finally:
            self._outside = self.loaders.functions.helpers = None

    def _sign_in(self) -> Any:
        if self._signed_in is None:
            with self._once():
                self._signed_in = self._login()
            os.environ.update(self._signed_in.environment)
        if isinstance(self._signed_in, SalternError):
            raise self._signed_in
        return self._signed_in

    def _connect(self, opts: dict[str, Any]) -> None:
        with self._once():
            if self._proxy[f"{self._stock.proxytype}.init"](opts) is False:
                raise SalternError("its proxy module could not start; see the parent's log")
        self._opts = opts

    @contextlib.contextmanager
    def _once(self) -> Iterator[None]:
        """Keep a failure for the rest of the job: a wrong password would lock the account."""
        try:
            with self._connecting():
                yield
        except (Exception, SystemExit) as error:
            self._signed_in = SalternError(f"Cannot connect: {describe(error)}")
            raise self._signed_in from None

    @contextlib.contextmanager
    def _bound(self, view: View) -> Iterator[None]:
        before = self.loaders.view
        self.loaders.bind(view)
        try:
            yield
        finally:
            self.loaders.bind(before)


def _keep_utils_off_the_path(loader: Any) -> None:
    """While it loads a module, Salt lets its own utils stand in for any missing library.

    A library that can do without `ssh`, as NAPALM's can, then gets salt/utils/ssh.py and breaks.
    """
    loader.extra_module_dirs = [one for one in loader.extra_module_dirs if not _is_utils(one)]


def _forget_failed_imports(proxytype: str) -> None:
    """The minion that the hub was forked from has met that as it loaded its grains."""
    utils = {f"salt.utils.{proxytype}", f"saltext.{proxytype}.utils.{proxytype}"} & {*sys.modules}
    if not utils or proxytype in sys.modules:
        return
    # A failed import leaves the parts of a package that it had finished. Packages come first.
    for name, module in sorted(sys.modules.items(), key=lambda pair: pair[0]):
        package, file = name.rpartition(".")[0], getattr(module, "__dict__", {}).get("__file__")
        is_left = package not in sys.modules if package else _is_utils(os.path.dirname(file or ""))
        if is_left and file and not name.startswith("salt."):
            del sys.modules[name]
    for name in utils:
        importlib.reload(sys.modules[name])


def _is_utils(folder: str) -> bool:
    own = os.path.dirname(salt.utils.__file__)
    return folder.endswith("utils") and os.path.realpath(folder) == os.path.realpath(own)
