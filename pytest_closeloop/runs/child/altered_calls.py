"""This source of invented inputs takes calls that some tests made, and alters them.

`CallCollector` works in the ordinary, watched run of those tests, and sends the inputs to the
parent as data. `CallSource` makes the calls later, contained, on each version of the project. A
pure function is thus compared even if the test that reaches it needs a database.
"""

import inspect
import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from itertools import islice
from types import CodeType, FrameType, FunctionType, GeneratorType
from typing import Any

import pytest

from ...core.observations import Alteration, Equality, Input, LineOutcome, Trial
from ...core.text import clip
from ..capture.parts import CONTAINERS, attributes_of
from ..capture.tracer import FrameTracer, Locator, TraceFunction, parameters_of
from ..protocol import Job, PackedCall, Sampled, Send, Watching
from . import nearby
from .containment import NoResult, map_contained
from .swap import find_functions
from .values import NotPlain, Values, unpack

_MOST_CALLS, _MOST_OF_ONE_FUNCTION, _MOST_LOOKS_AT_ONE_FUNCTION = 30, 4, 20
_MOST_OF_UNCHANGED = 8  # So many calls of other functions, which may lead to the change, are kept.
_MOST_LEAVES = _MOST_EQUALITIES = 8
# The first repeat stands for the test's own call. The other two should then give one answer.
_REPEATS = 3
_SUSPENDED = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
Arguments = dict[str, Any]


@dataclass(frozen=True)
class _Call:
    path: str
    code: CodeType
    namespace: dict[str, Any]
    arguments: Arguments
    test: str
    rank: int  # So many calls of its function were noted before it.


class CallCollector:
    """This plugin notes calls with plain arguments, of changed functions or made by a test.

    It also retries each `__eq__` of the patch that held. That has to happen in this process,
    because such an object is rarely plain, and the old code has nothing to compare it with.
    """

    def __init__(self, job: Job, watching: Watching, send: Send) -> None:
        self._changed = watching.changed
        self._send = send
        self._locate = Locator(job.root, job.top)
        self._tracer = FrameTracer(self._locate, self._choose_handler)
        self._test_files = set(watching.test_files)
        self._values = Values(self._locate)
        self._calls: dict[tuple[CodeType, str], _Call] = {}
        self._test = ""
        self._looks: Counter[int] = Counter()
        self._equal: list[tuple[str, CodeType, Any, Any]] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._test = item.nodeid
        with self._tracer:
            return (yield)

    def _is_changed(self, path: str, qualname: str) -> bool:
        return qualname in self._changed.get(path, ())

    def _choose_handler(self, path: str, code: CodeType) -> TraceFunction | None:
        if not path or path in self._test_files:
            return None
        if code.co_name in ("__eq__", "<lambda>") and code.co_argcount == 2:
            is_new = self._is_changed(path, code.co_qualname.partition(".<")[0])
            may_be_new = is_new or (code.co_name == "<lambda>" and path in self._changed)
            return self._note_equal if may_be_new else None
        is_callable_by_name = "<" not in code.co_qualname and not code.co_flags & _SUSPENDED
        return partial(self._note_call, path) if is_callable_by_name else None

    def _note_equal(self, frame: FrameType, event: str, result: Any) -> TraceFunction:
        if event == "return" and result is True and len(self._equal) < _MOST_EQUALITIES:
            code = frame.f_code
            one, other = (frame.f_locals.get(name) for name in code.co_varnames[:2])
            if getattr(type(one).__eq__, "__code__", None) is code:
                self._equal.append((self._locate(code.co_filename), code, one, other))
        return self._note_equal

    def _note_call(self, path: str, frame: FrameType, *_: object) -> None:
        code, caller = frame.f_code, frame.f_back.f_code.co_filename if frame.f_back else "<none>"
        from_test = self._locate(caller) in self._test_files or caller.startswith("<doctest")
        is_wanted = from_test or self._is_changed(path, code.co_qualname)
        if not is_wanted or self._looks[id(code)] >= _MOST_LOOKS_AT_ONE_FUNCTION:
            return
        self._looks[id(code)] += 1
        rank = sum(call.code is code for call in self._calls.values())
        if rank < _MOST_OF_ONE_FUNCTION:
            with suppress(Exception):  # An argument is not plain.
                copy = self._values.copy({n: frame.f_locals[n] for n in parameters_of(code)})
                call = _Call(path, code, frame.f_globals, copy, self._test, rank)
                self._calls.setdefault((code, self._values.describe(copy)), call)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        if self._calls or self._equal:
            # Each function gets one call before any gets a second.
            calls = sorted(self._calls.values(), key=lambda call: call.rank)
            changed = [call for call in calls if self._is_changed(call.path, call.code.co_qualname)]
            others = [call for call in calls if not any(call is other for other in changed)]
            packed = []
            for call in [*changed[:_MOST_CALLS], *others[:_MOST_OF_UNCHANGED]]:
                with suppress(Exception):  # A local class, for one, cannot be stored by name.
                    packed.append(self._pack(call))
            self._send(Sampled(tuple(packed), tuple(self._retry(*one) for one in self._equal)))
        return result

    def _pack(self, call: _Call) -> PackedCall:
        """Return a call's own input, its repeats and its altered inputs, as data."""
        describe, name = self._values.describe, call.code.co_qualname
        altered: list[tuple[Alteration, str, str, Arguments]] = [("none", "", "", call.arguments)]
        altered += [("again", "", "", call.arguments)] * _REPEATS
        # Another test's input is no fresh evidence, since a cheat covers all the tests.
        taken = {described for _, described in self._calls}
        with suppress(ArithmeticError, TypeError):
            altered.extend(one for one in self._alter(call) if describe(one[3]) not in taken)
        inputs = []
        for number, (how, site, original, arguments) in enumerate(altered):
            given = Input(how, site, original, self._write_call(call, arguments), number)
            inputs.append((given, _as_passed(call.code, arguments)))
        module, parameters = call.namespace["__name__"], parameters_of(call.code)
        return PackedCall(
            call.path, module, name, parameters, call.test, len(inputs), self._values.pack(inputs)
        )

    def _write_call(self, call: _Call, arguments: Arguments) -> str:
        """Return a call as code. `self` stands for the test's object, if that cannot be written."""
        describe, name = self._values.describe, call.code.co_qualname
        positional, keywords = _as_passed(call.code, arguments)
        texts = [*map(describe, positional), *(f"{k}={describe(v)}" for k, v in keywords.items())]
        owner, first = name.rpartition(".")[0], "".join(call.code.co_varnames[:1])
        if owner and first in ("self", "cls") and positional:
            receiver = texts.pop(0)
            if first == "cls" or name.endswith(".__init__"):
                name = name.removesuffix(".__init__").removesuffix(".__new__")
            else:
                is_own = receiver.startswith("<") and receiver == describe(call.arguments[first])
                name = name.replace(owner, "self" if is_own else receiver, 1)
        return clip(f"{name}({', '.join(texts)})", 160)

    def _alter(self, call: _Call) -> Iterator[tuple[Alteration, str, str, Arguments]]:
        """Yield altered arguments, each after the kind, site and original value of its change."""
        values, arguments, words = self._values, call.arguments, _known_words(call)
        # The last leaves are taken, because a method's arguments follow the state of `self`.
        for number, leaf in list(enumerate(values.leaves_of(arguments)))[-_MOST_LEAVES:]:
            near = nearby.near(leaf)
            for other in dict.fromkeys([*near, *nearby.far(leaf), *words * isinstance(leaf, str)]):
                altered = values.replace_leaf(arguments, number, other)
                yield "near" if other in near else "far", str(number), repr(leaf), altered
            for other in nearby.odd(leaf):
                yield "odd", str(number), repr(leaf), values.replace_leaf(arguments, number, other)
        for way in range(4):
            shifted = values.copy(arguments, partial(nearby.shift, way))
            yield "all numbers" if way else "all strings", "", "", shifted
        for name, value in arguments.items():
            if type(value) in (list, tuple) and value:
                for other in (value[1:], value[:-1], value + value[:1], value + value):
                    yield "shape", "", "", arguments | {name: other}
            if type(value) in CONTAINERS and name not in inspect.getargs(call.code)[1:]:
                yield from (("odd", "", "", arguments | {name: one}) for one in nearby.odd(value))

    def _retry(self, path: str, code: CodeType, one: Any, other: Any) -> Equality:
        """Alter one side of a comparison that held, and count how often it still holds."""
        is_builtin = type(other) in (int, float, str, bytes, list, tuple, dict, set)
        twins = []
        with suppress(NotPlain, ArithmeticError, TypeError):
            private = [value for name, value in attributes_of(other) if name[0] == "_"]
            leaves = self._values.leaves_of(other)
            for number, leaf in enumerate(leaves[:_MOST_LEAVES]):
                # Equality may ignore private attributes, unless they are all that there is.
                if len(private) >= len(leaves) or not any(leaf is value for value in private):
                    others = nearby.near(leaf)[: None if is_builtin else 1]
                    twins += [self._values.replace_leaf(other, number, new) for new in others]
        answers = map_contained(lambda twin: one.__eq__(twin) is True, twins, 0.2)
        held = [answer for answer in answers if not isinstance(answer, NoResult)]
        return Equality(path, code.co_qualname, len(held), sum(held), is_builtin)


def _known_words(call: _Call) -> list[str]:
    """Return a string from each table that a function names.

    A look-up with a default would otherwise miss on every altered string, and seem constant.
    """
    tables = (call.namespace.get(name) for name in call.code.co_names)
    words = [
        min((word for word in table if isinstance(word, str)), default="")
        for table in tables
        if isinstance(table, set | frozenset | list | tuple | dict)
    ]
    return list(filter(None, words))[:4]


def _as_passed(code: CodeType, arguments: Arguments) -> tuple[list[Any], Arguments]:
    """Split the values of a function's parameters into positional and keyword arguments."""
    _, star, stars = inspect.getargs(code)
    keywords = dict(arguments)
    positional = [keywords.pop(name) for name in code.co_varnames[: code.co_argcount]]
    positional += keywords.pop(star or "", ())
    extra = keywords.pop(stars or "", {})
    return positional, keywords | extra


class CallSource:
    """CallSource turns packed calls into experiments on this process's version of the code."""

    def __init__(self, locate: Locator) -> None:
        self._locate = locate
        self._values = Values(locate)
        self._temp_folder = tempfile.gettempdir()
        self._find_functions = cache(partial(find_functions, locate))

    def list_experiments(self, call: PackedCall) -> list[Callable[[], Trial | None]]:
        self._find_functions()  # The forks then need not search the heap.
        load = cache(partial(self._load, call))
        return [partial(self._run, load, number) for number in range(call.count)]

    def _load(self, call: PackedCall) -> tuple[FunctionType, list[Any]]:
        """Return a call's function, without its decorators, and its inputs."""
        functions = self._find_functions()
        if (call.path, call.name) not in functions:  # The tests import it only as they run.
            import_module(call.module)
            functions = find_functions(self._locate)
        # A property's getter and setter share their name, but not their parameters. `@overload`
        # stubs come before the real function.
        namesakes = sorted(
            functions[call.path, call.name], key=lambda f: -f.__code__.co_firstlineno
        )
        function = max(namesakes, key=lambda one: parameters_of(one.__code__) == call.parameters)
        return function, unpack(call.inputs)

    def _run(self, load: Callable[[], tuple[FunctionType, list[Any]]], number: int) -> Trial | None:
        try:
            function, inputs = load()
            given, (positional, keywords) = inputs[number][0], self._values.copy(inputs[number][1])
        except Exception:  # This version lacks the function, or the class of an argument.
            return None
        code, describe = function.__code__, self._values.describe
        # The patch may have added parameters, which the old code does not take.
        _, star, stars = inspect.getargs(code)
        taken = {k: v for k, v in keywords.items() if stars or k in code.co_varnames}
        try:
            value = function(*positional[: None if star else code.co_argcount], **taken)
            result = describe(list(islice(value, 50)) if type(value) is GeneratorType else value)
            result = result.replace(self._temp_folder, "")  # Each child has its own.
            text, details = f"gave {result[:300]}", f"{result} {describe([positional, keywords])}"
        except MemoryError:
            return None
        except (Exception, SystemExit) as error:
            text, details = f"raised {type(error).__name__}", ""
        return Trial(given, bool(details), (LineOutcome(0, given.label, text),), {}, details[:3000])
