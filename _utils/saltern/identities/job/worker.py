"""A job's process: one function, run for each of the job's identities."""

import contextlib
import functools
import inspect
import logging
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterator
from typing import Any

from salt.exceptions import CommandExecutionError, SaltInvocationError

from saltern.compat.hub import link, runtime
from saltern.compat.hub.loaders import View
from saltern.compat.hub.stock import StockRuntime
from saltern.compat.versions import hide, plain
from saltern.errors import SalternError, describe, suggestion
from saltern.identities.call import RUNNING, Call
from saltern.identities.identity import Identity
from saltern.identities.job import policy
from saltern.identities.job.children import Line
from saltern.identities.job.masking import Mask, masked
from saltern.identities.job.synced_code import SyncedCode
from saltern.identities.job.threads import IdentityThreads
from saltern.runs import speed_ups

log = logging.getLogger(__name__)

# These change nothing and read no pillar, so they need not wait for the first one.
_WITHOUT_PILLAR = ("grains.", "test.")


class _Cancelled(BaseException):
    """The job was killed for this identity. Salt's `except Exception` must not catch it."""


class Worker:
    def __init__(
        self,
        code: SyncedCode,
        salt_runtime: runtime.SaltRuntime,
        load: dict[str, Any],
        identities: list[Identity],
        line: Line,
    ) -> None:
        self._code, self._load, self._line = code, load, line
        self._runtime, self._mask = salt_runtime, Mask()
        self._functions = self._runtime.loaders.functions
        self._handles = [one.handle for one in identities if one.handle is not None]
        self._threads = IdentityThreads(functools.partial(self._serve, one) for one in identities)
        self._open = contextlib.ExitStack()
        self._opening = threading.Lock()
        self._batch: list[Any] = []
        self._reachable: bool | None = None
        # All the identities of a job take their files from one commit.
        self.state_run = speed_ups.new_run(code.shared_opts)

    def run(self, commands: Collection[str]) -> None:
        """`commands` are the functions that the hub answers itself."""
        self._runtime.enter(self)
        self._functions.stand_ins.update(self._stand_ins(commands))
        with self._open:
            self._threads.run()

    def request(self, load: dict[str, Any]) -> Any:
        if "data" in load:  # An event, or the mine.
            load = {**load, "data": self._mask(load["data"])}
        with self._aside(for_master=True):
            return self._line.ask("request", _call().id, load, False)

    def request_file(self, load: dict[str, Any], raw: bool) -> Any:
        ask = functools.partial(self._line.ask, "request", _call().id)
        return self.state_run.answer(load, raw, ask) if self.state_run else ask(load, raw)

    def claim_states(self, queue: bool) -> list[str]:
        with self._aside() if queue else contextlib.nullcontext():
            return self._line.ask("claim_states", _call().id, queue)

    def _serve(self, identity: Identity) -> None:
        if identity.id in self._line.cancelled:
            return
        call = Call(identity.id, identity.handle, self._open_batch, self._aside)
        RUNNING.set(call)
        if not isinstance(self._runtime, StockRuntime):
            self._report(identity, call)
            return
        self._runtime.serve(lambda: self._code.login(call.handle, self._mask), self._connecting)
        self._report(identity, call)
        try:
            self._runtime.close()
        except Exception as error:
            log.warning("%s could not disconnect: %s", call.id, describe(error))

    def _report(self, identity: Identity, call: Call) -> None:
        try:
            result = self._execute(identity)
        except _Cancelled:
            return
        result["return"] = self._mask(result["return"])
        try:
            self._line.tell("result", identity.id, result, call.changed_inventory)
        except (TypeError, ValueError, OverflowError) as error:
            result = failure(f"ERROR: The result is not plain data: {error}")
            self._line.tell("result", identity.id, result, call.changed_inventory)

    def _execute(self, identity: Identity) -> dict[str, Any]:
        name, arguments = self._load["fun"], self._load["arg"]
        own = self._code.parent_opts if identity.is_parent else self._code.shared_opts
        opts = {**own, "id": identity.id, "grains": identity.grains, "pillar": {}}
        pillar = identity.pillar
        if pillar is None and not str(name).startswith(_WITHOUT_PILLAR):
            try:
                with self._aside(for_master=True):
                    pillar = self._line.ask("pillar", identity.id)
            except SalternError as error:
                return failure(f"ERROR: {error}")
        opts["pillar"] = hide(pillar or {})

        def run(name: str, arguments: list[Any]) -> dict[str, Any]:
            refusal = policy.blackout(name, identity.grains, pillar)
            return failure(f"ERROR: {refusal}") if refusal else self._run_one(name, arguments, opts)

        if not isinstance(name, list):
            return run(name, arguments)
        results = list(map(run, name, arguments))
        return {
            key: {one: result[key] for one, result in zip(name, results, strict=False)}
            for key in ("return", "retcode", "success")
        }

    def _run_one(self, name: str, arguments: list[Any], opts: dict[str, Any]) -> dict[str, Any]:
        if _call().handle is None and name.startswith("config."):
            opts = masked(plain(opts))
            opts["pillar"] = hide(opts["pillar"])
        view = View(opts)
        self._runtime.loaders.bind(view)
        try:
            if refusal := self._functions.refusal(name):
                return failure(f"ERROR: {refusal}{self._code.fault}")
            if name not in self._functions:
                missing = self._functions.missing_fun_string(name)
                return failure(missing + suggestion(name, self._functions), retcode=254)
            function = self._functions[name]
            args, kwargs = runtime.arguments_for(function, arguments, self._load)
            value = function(*args, **kwargs)
            if inspect.isgenerator(value):
                value = list(value)
        except CommandExecutionError as error:
            return failure(f"ERROR: {error}")
        except SaltInvocationError as error:
            return failure(f"ERROR executing '{name}': {error}")
        except TypeError as error:
            return failure(f"Passed invalid arguments to {name}: {error}")
        except (Exception, SystemExit):
            log.warning("%s caused an exception on %s", name, opts["id"], exc_info=True)
            return failure(f"The minion function caused an exception: {traceback.format_exc()}")
        retcode = view.context.get("retcode") or int(_reports_failure(value))
        result = {"return": value, "retcode": retcode, "success": not retcode}
        if isinstance(outputter := getattr(function, "__outputter__", None), str):
            result["out"] = outputter
        return result

    @contextlib.contextmanager
    def _aside(self, *, for_master: bool = False) -> Iterator[None]:
        call = _call()
        # Work that has stepped aside may call other work that does.
        call.step_aside = contextlib.nullcontext
        try:
            with self._runtime.loaders.suspended(), self._threads.aside(for_master=for_master):
                yield
        finally:
            call.step_aside = self._aside
        if call.id in self._line.cancelled:
            raise _Cancelled

    @contextlib.contextmanager
    def _connecting(self) -> Iterator[None]:
        self._line.tell("connecting", _call().id, True)
        try:
            yield
        finally:
            self._line.tell("connecting", _call().id, False)

    def _open_batch(self) -> Any:
        with self._opening:
            if not self._batch:
                batch = getattr(self._code.provider(), "batch", contextlib.nullcontext)
                opened = batch(self._handles)
                self._batch.append(self._open.enter_context(opened))
        return self._batch[0]

    def _stand_ins(self, commands: Collection[str]) -> dict[str, Callable[..., Any]]:
        """The harmless functions that Salt's own versions would do as the machine's minion."""

        def ping() -> bool:
            """Whether the provider can be reached, and this identity's own object too."""
            if self._reachable is None:
                self._reachable = self._probe()
            answers = self._reachable and self._member_answers()
            self._runtime.loaders.view.context["retcode"] = int(not answers)
            return answers

        def sleep(length: float) -> bool:
            """Wait for some seconds."""
            _call().blocking(time.sleep, float(length))
            return True

        def fire_master(data: Any, tag: str, preload: dict[str, Any] | None = None) -> bool:
            """Fire an event on the master's bus."""
            self.request({**(preload or {}), **link.event_request(tag, data)})
            return True

        def send(tag: str, data: Any = None, preload: Any = None, **kwargs: Any) -> bool:
            """Fire an event on the master's bus."""
            more = {key: value for key, value in kwargs.items() if not key.startswith("with_")}
            return fire_master({**more, **(data or {})}, tag, preload)

        # Salt's MySQL states look for their `__context__` in the module that has this function.
        ping.__module__ = self._functions.unconfined("test.ping").__module__
        syncs = [name for name in policy.HARMLESS["module"] if name.startswith("saltutil.sync_")]
        return {
            "test.ping": ping,
            "test.sleep": sleep,
            "event.fire_master": fire_master,
            "event.send": send,
            **{name: self._command(name) for name in commands},
            **{name: self._sync(name) for name in syncs},
        }

    def _probe(self) -> bool:
        try:
            getattr(self._code.provider(), "ping", bool)()
        except Exception as error:
            self._line.tell("provider_down", _call().id, self._mask(describe(error)))
            return False
        return True

    def _member_answers(self) -> bool:
        call, ping = _call(), getattr(self._code.provider(), "ping_member", None)
        cause = None
        try:
            if isinstance(self._runtime, StockRuntime) and not self._runtime.ping():
                cause = "Its proxy module's ping is False"
            elif ping and call.handle is not None:
                call.blocking(lambda: ping(call.batch, call.handle))
        except Exception as error:
            cause = self._mask(describe(error))
        self._line.tell("pinged", call.id, cause)
        return cause is None

    def _command(self, name: str) -> Callable[..., Any]:
        def command(*args: Any, **kwargs: Any) -> Any:
            """The hub answers this itself."""
            with self._aside():
                return self._line.ask("command", _call().id, name, args, kwargs)

        return command

    def _sync(self, name: str) -> Callable[..., Any]:
        def sync(saltenv: Any = None, refresh: bool = True, **kwargs: Any) -> Any:
            """Sync custom modules. Identities use their parent's, so only the parent syncs."""
            synced: Any = {} if name == "saltutil.sync_all" else []
            if _call().handle is None:
                stock = self._runtime.restoring(self._functions.unconfined(name))
                lists = {key: value for key, value in kwargs.items() if key.startswith("extmod_")}
                synced = stock(saltenv, False, **lists)
            if refresh and name == "saltutil.sync_all":
                self._command("saltutil.refresh_pillar")()
            return synced

        return sync


def _call() -> Call:
    call = RUNNING.get()
    if call is None:
        raise SalternError("Only an identity's own thread can ask the hub")
    return call


def failure(message: str, retcode: int = 1) -> dict[str, Any]:
    return {"return": message, "retcode": retcode, "success": False, "out": "nested"}


def _reports_failure(value: object) -> bool:
    return isinstance(value, dict) and not all(
        value.get(key, True) for key in ("result", "success")
    )
