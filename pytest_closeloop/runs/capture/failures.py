"""This module builds a Failure from a live exception, whatever `--tb` says."""

import difflib
import inspect
import linecache
import re
import reprlib
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import FrameType, ModuleType
from typing import Any

import pytest

from ...core.sensitive import is_secret_name
from ...core.text import clip, tail
from ...records import Failure, Frame
from .signatures import signature_named_in
from .summaries import Summaries
from .tracer import Locator, symbol_of

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MOST_CAUSES = 3
# A RecursionError can strike in our own tracer.
_MACHINERY = ("_pytest", "importlib", "unittest", "pluggy", "pytest_closeloop")
Live = list[tuple[FrameType, int]]
_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = 160
_repr.maxlist = _repr.maxtuple = _repr.maxdict = _repr.maxset = 10
_repr.maxlevel = 3


def show(value: object) -> str:
    """Return a short `repr` of a value, or its type's name if that raises."""
    try:
        return clip(_repr.repr(value), 300)
    except Exception:
        return f"<{type(value).__name__}>"


def failure_of(
    report: pytest.TestReport | pytest.CollectReport,
    error: BaseException | None,
    locate: Locator,
    summaries: Summaries,
) -> Failure:
    """Return the Failure for a failed report and its exception, if it has one."""
    failure = Failure(
        report.nodeid,
        report.when or "collect",
        "Failed",
        "",
        output=tail("\n".join(text[-1500:].rstrip() for _, text in report.sections), 1000),
    )
    if error is None:  # A strict xfail passed, or a worker died.
        return replace(failure, message=_tidy(report.longreprtext, locate))
    reported = type(error).__name__ in _REPORTED_BY_PYTEST
    error = unwrap(error)
    live = list(traceback.walk_tb(error.__traceback__))
    frames = frames_of(error, locate, summaries)
    if isinstance(error, SyntaxError) and (path := locate(error.filename or "<none>")):
        frames += (Frame(path, error.lineno or 1, "<module>", (error.text or "").strip()),)
    name = getattr(error, "name", "") if isinstance(error, _ABOUT_A_NAME) else ""
    return replace(
        failure,
        exception=type(error).__name__,
        message=_tidy(report.longreprtext if reported else _message(error), locate),
        frames=frames,
        lineage=tuple(base.__name__ for base in type(error).__mro__),
        missing_name=name if isinstance(name, str) else "",
        similar_names=_similar_names(error),
        suggestion=_suggestion(error) if isinstance(error, _ABOUT_A_NAME) else "",
        cause_frames=_frames(_traceback_of_cause(error), locate, summaries)[-2:],
        raised_in=_library_place(live, locate),
        signature=signature_named_in(error, live[-1][0]) if live else "",
    )


_ABOUT_A_NAME = (NameError, AttributeError, ImportError)
_REPORTED_BY_PYTEST = {"DocTestFailure", "MultipleDoctestFailures", "FixtureLookupError"}


def add_test_details(failure: Failure, item: pytest.Item, locate: Locator) -> Failure:
    """Add the test's own place, fixtures, parameters and marker."""
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    fixtures = (
        _symbol(definitions[-1].func, locate) for definitions in known.values() if definitions
    )
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    markers = list(item.iter_markers("closeloop"))
    hints = [hint for mark in markers for hint in (*mark.args, mark.kwargs.get("hint")) if hint]
    return replace(
        failure,
        test=_symbol(getattr(item, "function", None), locate),
        fixtures=tuple(filter(None, fixtures)),
        parameters=_describe_parameters(parameters),
        hint=" ".join(map(str, hints)),
        exempt=any(mark.kwargs.get("skip") for mark in markers),
    )


def _symbol(function: Any, locate: Locator) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    path = locate(code.co_filename) if code else ""
    return symbol_of(path, code.co_qualname) if code and path else ""


def unwrap(error: BaseException) -> BaseException:
    """Return the user's exception from inside those of pytest, doctest and groups."""
    name = type(error).__name__
    if name in ("CollectError", "ConftestImportFailure") and error.__cause__:
        return unwrap(error.__cause__)
    if name == "MultipleDoctestFailures":
        return unwrap(vars(error)["failures"][0])
    if name == "UnexpectedException" and "exc_info" in vars(error):
        return unwrap(vars(error)["exc_info"][1])
    return unwrap(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _causes(error: BaseException) -> Iterator[BaseException]:
    for _ in range(_MOST_CAUSES):
        cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        if cause is None:
            return
        yield (error := cause)


def _traceback_of_cause(error: BaseException) -> Live:
    """Return the traceback of the error with which a chain of causes began."""
    return [*traceback.walk_tb([None, *(cause.__traceback__ for cause in _causes(error))][-1])]


def _message(error: BaseException) -> str:
    try:
        causes = (f"Caused by {type(cause).__name__}: {cause}" for cause in _causes(error))
        return "\n".join([str(error), *map(str, getattr(error, "__notes__", ())), *causes])
    except Exception:
        return "(the exception cannot be printed)"


def _library_place(live: Live, locate: Locator) -> str:
    """Return the function that raised an error, if it is in installed code."""
    if not live or locate(live[-1][0].f_code.co_filename):
        return ""
    frame = live[-1][0]
    module = str(frame.f_globals.get("__name__", ""))
    is_machinery = module.startswith(_MACHINERY) or not module
    return "" if is_machinery else f"{module}::{frame.f_code.co_qualname.partition('.<')[0]}"


def _tidy(text: str, locate: Locator) -> str:
    return clip(locate.shortened(_COLOUR.sub("", clip(text, 6000))), 1500)


def frames_of(error: BaseException, locate: Locator, summaries: Summaries) -> tuple[Frame, ...]:
    """Return the project's frames on an error's traceback."""
    return _frames(list(traceback.walk_tb(error.__traceback__)), locate, summaries)


def _frames(live: Live, locate: Locator, summaries: Summaries) -> tuple[Frame, ...]:
    """Return the first two and last eight of a traceback's distinct frames in the project."""
    own = [(frame, line or 0) for frame, line in live if locate(frame.f_code.co_filename)]
    distinct = list({(id(frame.f_code), line): (frame, line) for frame, line in own}.values())
    kept = distinct[:2] + distinct[2:][-8:]
    frames = []
    for index, (frame, line) in enumerate(kept):
        code = frame.f_code
        text = linecache.getline(code.co_filename, line).strip()[:300]
        is_worth_values = code.co_name != "<module>" and (index == 0 or index >= len(kept) - 3)
        values = _describe_variables(frame, summaries) if is_worth_values else {}
        frames.append(Frame(locate(code.co_filename), line, code.co_qualname, text, values))
    return tuple(frames)


def _describe_variables(frame: FrameType, summaries: Summaries) -> dict[str, str]:
    """Describe a frame's variables, with the objects that pytest kept of a failed assertion."""
    texts: dict[str, str] = {}
    for name, value in list(frame.f_locals.items())[:60]:
        text = summaries.of(name, value, 400, frame.f_code.co_names)
        if text.startswith("<") and text != "<hidden>":  # It says no more than the code does.
            continue
        if name.isidentifier():
            texts[name] = text
        elif re.match(r"\w+\(\w+=", text) and text not in texts.values():
            texts[f"the assertion's {type(value).__name__}"] = text
    return dict(list(texts.items())[:12])


def _describe_parameters(variables: Mapping[str, object]) -> dict[str, str]:
    def telling() -> Iterator[tuple[str, str]]:
        for name, value in list(variables.items())[:40]:
            if not name.isidentifier() or isinstance(value, ModuleType) or callable(value):
                continue
            secret = isinstance(value, str | bytes) and is_secret_name(name)
            text = "<hidden>" if secret else show(value)
            if " object at 0x" not in text:
                yield name, text

    try:
        return dict(list(telling())[:12])
    except Exception:  # A lazy proxy may fail when it is touched.
        return {}


def _similar_names(error: BaseException) -> tuple[str, ...]:
    """Return the attributes whose names are close to one that was not found."""
    if not isinstance(error, AttributeError) or not error.name:
        return ()
    try:
        names = [name for name in dir(error.obj) if name != error.name]
    except Exception:
        return ()
    recased = [name for name in names if name.lower() == error.name.lower()]
    return tuple(recased or difflib.get_close_matches(error.name, names, cutoff=0.75))


def _suggestion(error: BaseException) -> str:
    """Return the question that Python adds when it prints an error. On 3.11, make one like it."""
    try:
        printed = traceback.TracebackException.from_exception(error, limit=0, lookup_lines=False)
        found = re.search(r"Did you (mean|forget).*", "".join(printed.format_exception_only()))
    except Exception:
        return ""
    return (
        found[0] if found else "".join(f"Did you mean: {n!r}?" for n in _similar_names(error)[:1])
    )
