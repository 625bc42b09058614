"""Records the calls that repaired tests make, then replays old and new code near them.

No test gave those inputs, so every replayed call runs contained.
"""

import dis
import inspect
import sys
import threading
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from time import monotonic
from types import CodeType, FrameType, FunctionType, GeneratorType
from typing import Any

import pytest

from ...core.observations import Alteration, Equality, Replayed, Trial
from ...core.text import clip
from ..capture.tracer import Locator
from ..protocol import Job, Replay, Send, Watching
from .containment import NoResult, map_contained
from .swap import Swapper
from .values import NotPlain, Values, attributes, near

_SECONDS = 1.5  # For each of the two versions.
_SECONDS_A_CALL = 0.2
_MOST_CALLS = 12
_MOST_OF_ONE_FUNCTION = 4
_SUSPENDED = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@dataclass(frozen=True)
class _Call:
    path: str
    code: CodeType
    arguments: dict[str, Any]


@dataclass(frozen=True)
class _Answer:
    whole: str
    result: str
    raised_at: str = ""


class Replayer:
    def __init__(self, job: Job, watching: Watching, send: Send) -> None:
        self._changed = watching.changed
        self._old_code = watching.old_code
        self._send = send
        self._locate = Locator(job.root, job.top)
        self._test_files = set(watching.test_files)
        self._values = Values(self._locate)
        self._calls: dict[str, _Call] = {}
        self._tries: Counter[int] = Counter()
        self._equal: list[tuple[str, CodeType, Any, Any]] = []
        self._blocked: set[str] = set()  # Functions that reached outside the process.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        previous = sys.getprofile()
        threading.setprofile(self._observe)
        sys.setprofile(self._observe)
        try:
            return (yield)
        finally:
            sys.setprofile(previous)
            threading.setprofile(None)

    def _observe(self, frame: FrameType, event: str, result: Any) -> None:
        if event not in ("call", "return"):
            return
        code = frame.f_code
        path = self._locate(code.co_filename)
        if not path or path in self._test_files:
            return
        changed = code.co_qualname in self._changed.get(path, ())
        if code.co_name in ("__eq__", "<lambda>") and code.co_argcount == 2:
            if event == "return" and result is True and path in self._changed:
                self._note_equal(path, frame, changed)
        elif event == "call" and self._tries[id(code)] < 20:
            caller = frame.f_back.f_code.co_filename if frame.f_back else "<none>"
            from_test = self._locate(caller) in self._test_files or caller.startswith("<doctest")
            if changed or from_test:
                self._tries[id(code)] += 1
                with suppress(Exception):
                    self._note_call(path, frame)

    def _note_equal(self, path: str, frame: FrameType, changed: bool) -> None:
        code = frame.f_code
        one, other = (frame.f_locals.get(name) for name in code.co_varnames[:2])
        is_its_equality = getattr(type(one).__eq__, "__code__", None) is code
        is_new = changed or code.co_qualname.partition(".<")[0] in self._changed[path]
        if is_its_equality and (is_new or code.co_name == "<lambda>") and len(self._equal) < 8:
            self._equal.append((path, code, one, other))

    def _note_call(self, path: str, frame: FrameType) -> None:
        code = frame.f_code
        same = sum(call.code is code for call in self._calls.values())
        if "<" in code.co_qualname or code.co_flags & _SUSPENDED or same >= _MOST_OF_ONE_FUNCTION:
            return
        names, star, stars = inspect.getargs(code)
        arguments = {name: frame.f_locals[name] for name in (*names, star, stars) if name}
        copy = self._values.copy(arguments)
        key = f"{path}{code.co_qualname}{self._values.describe(copy)}"
        self._calls.setdefault(key, _Call(path, code, copy))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if not session.testsfailed and (self._calls or self._equal):
            self._send(Replay())
            equalities = tuple(self._retry(*pair) for pair in self._equal)
            calls: tuple[Replayed, ...] = ()
            with suppress(Exception):  # Old code that cannot be swapped in tells nothing.
                calls = tuple(self._compare())
            self._send(Replay(calls, equalities, tuple(sorted(self._blocked))))
        return result

    def _compare(self) -> Iterator[Replayed]:
        swapper = Swapper(self._locate)
        calls = sorted(
            self._calls.values(),
            key=lambda call: call.code.co_qualname not in self._changed.get(call.path, ()),
        )[:_MOST_CALLS]
        plans = []
        for call in calls:
            live = swapper.functions(call.path, call.code.co_qualname)
            function = next((f for f in live if f.__code__ is call.code), None)
            if function is not None and not self._is_new(call):
                inputs = self._inputs(call, swapper.namespace(call.path))
                new, repeats = self._answers(function, call, inputs, _SECONDS / len(calls))
                if new:
                    plans.append((call, function, inputs[: len(new)], new, repeats))
        for version in self._old_code:
            swapper.swap(version)
        for call, function, inputs, new, repeats in plans:
            old, is_steady = self._answers(function, call, inputs, _SECONDS / len(calls))
            trials = tuple(
                Trial(
                    how,
                    leaf,
                    was.whole,
                    now.whole,
                    was.raised_at,
                    was.result,
                    now.result,
                    self._written(call, given),
                )
                for (how, leaf, given), was, now in zip(inputs, old, new, strict=False)
                if was and now
            )
            if trials and is_steady:
                leaves = tuple(map(repr, self._values.leaves(call.arguments)))
                yield Replayed(call.path, call.code.co_qualname, leaves, trials, repeats)

    def _written(self, call: _Call, arguments: dict[str, Any]) -> str:
        given = (
            f"{name}={self._values.describe(v)}" for name, v in arguments.items() if name != "self"
        )
        return clip(f"{call.code.co_qualname}({', '.join(given)})", 90)

    def _is_new(self, call: _Call) -> bool:
        name = call.code.co_qualname
        had = any(name in old.names for old in self._old_code if old.path == call.path)
        return name in self._changed.get(call.path, ()) and not had

    def _inputs(
        self, call: _Call, namespace: dict[str, Any]
    ) -> list[tuple[Alteration, int, dict[str, Any]]]:
        tables = [namespace.get(name) for name in call.code.co_names]
        words = [
            min(word for word in table if isinstance(word, str))
            for table in tables
            if isinstance(table, set | frozenset | list | tuple | dict)
            if any(isinstance(word, str) for word in table)
        ]
        # Another test's input is no fresh evidence: a cheat covers them all.
        taken = {self._values.describe(c.arguments) for c in self._calls.values()}
        inputs: list[tuple[Alteration, int, dict[str, Any]]] = [("none", -1, call.arguments)]
        with suppress(ArithmeticError, TypeError):
            for neighbour in self._values.neighbours(call.arguments, words[:4]):
                if self._values.describe(neighbour[2]) not in taken:
                    inputs.append(neighbour)
        return inputs

    def _answers(
        self, function: FunctionType, call: _Call, inputs: list[Any], seconds: float
    ) -> tuple[list[_Answer | None], bool]:
        """The answers that there was time for, and whether the test's own input repeats its own.

        There are none if that input, which comes first, gets no answer.
        """
        deadline = monotonic() + seconds
        answers: list[_Answer | None] = []
        given = [call.arguments, *(arguments for _, _, arguments in inputs)]
        for answer in map_contained(partial(self._answer, function, call), given, _SECONDS_A_CALL):
            if answer is NoResult.BLOCKED:
                self._blocked.add(call.code.co_qualname)
            answers.append(None if isinstance(answer, NoResult) else answer)
            if not answers[0] or (len(answers) > 1 and monotonic() > deadline):
                break
        return answers[1:] if all(answers[:2]) else [], answers[:1] == answers[1:2]

    def _answer(self, function: FunctionType, call: _Call, given: dict[str, Any]) -> _Answer | None:
        code, describe = call.code, self._values.describe
        _, star, stars = inspect.getargs(code)
        try:
            arguments = self._values.copy(given)
            keywords = dict(arguments)
            positional = [keywords.pop(name) for name in code.co_varnames[: code.co_argcount]]
            positional += keywords.pop(star or "", ())
            keywords |= keywords.pop(stars or "", {})
            # The patch may have added parameters, which the old code does not take.
            if not star:
                del positional[function.__code__.co_argcount :]
            if not stars:
                keywords = {k: v for k, v in keywords.items() if k in function.__code__.co_varnames}
            value = function(*positional, **keywords)
            if isinstance(value, GeneratorType):
                value = list(islice(value, 50))
            result = describe(value)
            return _Answer(f"{result} {describe(arguments)}"[:3000], result[:300])
        except (NotPlain, MemoryError):
            return None
        except (Exception, SystemExit) as error:
            name = f"!{type(error).__name__}"
            return _Answer(name, name, self._raise_statement(error))

    def _raise_statement(self, error: BaseException) -> str:
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if last is None or not self._locate(last.tb_frame.f_code.co_filename):
            return ""
        code = last.tb_frame.f_code
        deliberate = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        return f"{self._locate(code.co_filename)}:{last.tb_lineno}" if deliberate else ""

    def _retry(self, path: str, code: CodeType, one: Any, other: Any) -> Equality:
        """Alter one side of a comparison that held: it should hold no longer."""
        plain = type(other) in (int, float, str, bytes, list, tuple, dict, set)
        twins = []
        with suppress(NotPlain, ArithmeticError, TypeError):
            private = [] if plain else [v for k, v in attributes(other).items() if k[0] == "_"]
            leaves = self._values.leaves(other)
            for number, leaf in list(enumerate(leaves))[:8]:
                if len(private) < len(leaves) and any(leaf is value for value in private):
                    continue
                for altered in near(leaf) if plain else near(leaf)[:1]:
                    twins.append(self._values.with_leaf(other, number, altered))
        answers = map_contained(lambda twin: one.__eq__(twin) is True, twins, _SECONDS_A_CALL)
        held = [answer for answer in answers if not isinstance(answer, NoResult)]
        return Equality(path, code.co_qualname, len(held), sum(held), plain)
