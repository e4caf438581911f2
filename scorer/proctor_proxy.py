"""Stand-ins for a submission's modules. They hold none of its code: each use is a request to the runner, and each
reply is checked and rebuilt from plain data. runner/adapter.py describes the messages."""

import _thread
import builtins
import sys
import types
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any, BinaryIO, NoReturn

import proctor_plain

Abort = Callable[[str, str], NoReturn]

# Their exception classes are the scorer's own, so that `except json.JSONDecodeError` works. Not every library will do:
# unittest has one that skips a test.
LIBRARIES = {"builtins", "json.decoder", "decimal", "re", "statistics", "struct", "binascii", "ipaddress", "graphlib"}


def ends_quietly(kind: type[BaseException]) -> bool:
    """Whether raising it would end the test or one of its loops as though all were well."""
    return not issubclass(kind, Exception) or issubclass(kind, SystemExit | StopIteration | StopAsyncIteration)


class Runner:
    """Whatever goes wrong on the other side ends the case through `abort`, which no `except` in a test can catch."""

    def __init__(self, requests: BinaryIO, replies: BinaryIO, abort: Abort) -> None:
        self._requests = requests
        self._replies = replies
        self._serial = 0
        self._turn = _thread.allocate_lock()  # A test may call from several threads.
        self._classes: dict[tuple[str, str], type[BaseException]] = {}
        self.abort = abort

    def ask(self, **request: object) -> dict[str, Any]:
        with self._turn:
            return self._exchange(request)

    def _exchange(self, request: dict[str, object]) -> dict[str, Any]:
        self._serial += 1
        try:
            line = proctor_plain.dumps(request | {"id": self._serial})
        except proctor_plain.NotPlainError as error:
            self.abort(f"the test passed an argument that cannot cross: {error}", "")
        try:
            self._requests.write(line)
            self._requests.flush()
            line = self._replies.readline(proctor_plain.MAX_LINE + 1)
        except OSError:
            line = b""
        if not line:
            self.abort("the runner ended without answering", "")
        reply = self.checked(lambda: proctor_plain.loads(line))
        if not isinstance(reply, dict) or reply.get("id") != self._serial:
            self.abort("the runner sent a malformed reply", "")
        if "error" in reply:
            self.abort(self.checked(lambda: str(reply["error"])), "")
        return reply

    def checked(self, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except Exception:
            self.abort("the runner sent a malformed reply", "")

    def result(self, reply: dict[str, Any]) -> object:
        if "raised" in reply:
            raise self.checked(lambda: self._exception(reply["raised"]))
        if "class" in reply:
            kind = self.checked(lambda: self._class(reply["class"]))
            # The test may raise it, or catch it and so swallow its own failures.
            if ends_quietly(kind) or issubclass(AssertionError, kind):
                self.abort(f"the submission offers {kind.__name__} as an exception class of its own", "")
            return kind
        return self.checked(lambda: reply["value"])

    def _class(self, description: dict[str, Any]) -> type[BaseException]:
        key = (description["module"], description["name"])
        library = sys.modules.get(key[0]) if key[0] in LIBRARIES else None
        if type(library) is types.ModuleType and key[1] in vars(library):
            known = vars(library)[key[1]]
            if not issubclass(known, BaseException):
                raise TypeError(key)
            self._classes[key] = known
        elif key not in self._classes:
            bases = tuple(self._class(base) for base in description["bases"])
            self._classes[key] = type(key[1], bases or (Exception,), {"__module__": key[0]})
        return self._classes[key]

    def _exception(self, raised: dict[str, Any]) -> BaseException:
        kind = self._class(raised["class"])
        log = str(raised["traceback"])
        if ends_quietly(kind):
            self.abort(f"the submission raised {raised['summary']}", log)
        try:
            error = kind(*raised["args"])
        except TypeError:
            error = kind.__new__(kind)
            error.args = tuple(raised["args"])
        for name, value in raised.get("attributes", {}).items():
            if not name.startswith("__") and not hasattr(kind, name):
                error.__dict__[name] = value
        error.__dict__["__proctor_log__"] = log
        return error


class ProxyModule(types.ModuleType):
    __slots__ = ("__names", "__runner")

    def __init__(self, name: str, runner: Runner, names: list[str]) -> None:
        super().__init__(name)
        self.__runner = runner
        self.__names = names

    def __getattr__(self, name: str) -> object:
        if name == "__all__":
            # `import *` must not let the submission replace anything that the test relies on.
            taken = sys._getframe(1).f_globals.keys() | vars(builtins).keys()
            return [key for key in self.__names if key not in taken and not key.lower().startswith(("_", "test"))]
        if name.startswith("__"):
            raise AttributeError(name)
        runner = self.__runner
        reply = runner.ask(op="get", module=self.__name__, name=name)
        if "callable" not in reply:
            return runner.result(reply)

        def call(*args: object, **kwargs: object) -> object:
            return runner.result(runner.ask(op="call", module=self.__name__, name=name, args=list(args), kwargs=kwargs))

        call.__name__ = call.__qualname__ = name
        setattr(self, name, call)
        return call


class ProxyImporter:
    """A finder and loader for sys.meta_path."""

    def __init__(self, runner: Runner, modules: Sequence[str]) -> None:
        self._runner = runner
        self._modules = modules

    def _is_proxied(self, name: str) -> bool:
        return any(name == module or name.startswith(module + ".") for module in self._modules)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if self._is_proxied(name):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if any(module.startswith(name + ".") for module in self._modules):
            return ModuleSpec(name, None, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        runner = self._runner
        reply = runner.ask(op="import", module=spec.name)
        if "raised" in reply:
            summary, log = runner.checked(lambda: (str(reply["raised"]["summary"]), str(reply["raised"]["traceback"])))
            if spec.name in self._modules:
                runner.abort(f"importing {spec.name} raised {summary}", log)
            raise ModuleNotFoundError(summary, name=spec.name)
        names = runner.checked(lambda: [key for key in reply["value"] if str.isidentifier(key)])
        return ProxyModule(spec.name, runner, names)

    def exec_module(self, module: types.ModuleType) -> None:
        pass
