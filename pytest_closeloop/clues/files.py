"""Makes suspects of files that hold no function of the call map: data, templates and settings."""

import os
import re
from collections.abc import Iterator, Sequence
from posixpath import dirname

from ..context.evidence import Evidence
from ..core.diagnosis import Clue
from ..core.text import some
from ..records import Excerpt, Failure
from .scene import Scene

_MOST_FILES, _MOST_READERS = 8, 200
# The first file that was read gains this share of the best score, and each later one a little less.
_FIRST_FILE, _DECAY = 0.9, 0.93
_NAMED_SETTING, _READ_SETTING, _ANY_SETTING = 0.9, 0.6, 0.3


def find_files_read(failures: Sequence[Failure], scene: Scene) -> Iterator[Clue]:
    """Yield the files that the code read in the failing tests. Private ones are only named."""
    evidence, tests = scene.evidence, tuple(failure.nodeid for failure in failures)
    during = {*tests, *("" for failure in failures if failure.phase == "collect")}
    opened = (one for one in scene.state.opened if one.nodeid in during and not one.by_test)
    paths = list(dict.fromkeys(o.path for o in opened if not o.path.endswith((".py", ".pyc"))))
    shown = list(filter(evidence.may_be_suspect, paths))
    if shown:
        suspects = (
            Excerpt(path, "", _FIRST_FILE * _DECAY**place, "read during the failing test")
            for place, path in enumerate(shown[:_MOST_FILES])
        )
        yield Clue(tests, f"The code read {some(shown)}.", suspects=tuple(suspects))
    if private := [p for p in paths if p not in evidence.tree and (scene.root / p).is_file()]:
        text = f"The code read {some(private)}, which is private or git-ignored, and is not shown."
        yield Clue(tests, text)


def find_django_settings(failures: Sequence[Failure], scene: Scene) -> Iterator[Clue]:
    """Yield Django's settings module as a suspect, and the settings that the failures point to."""
    evidence, tests = scene.evidence, tuple(failure.nodeid for failure in failures)
    # pytest-django sets this variable, wherever the project names the module.
    if not (module := evidence.file_of(os.environ.get("DJANGO_SETTINGS_MODULE", ""))):
        return
    said = " ".join(text for failure in failures for text in (failure.message, *failure.warnings))
    recorded = evidence.values.get(failures[0].nodeid, {}).values()
    outcomes = (calls.kept[-1].outcome for calls in recorded)  # A view's error may be caught.
    said = " ".join([said, *(outcome for outcome in outcomes if outcome.startswith("raised"))])
    is_blamed = (
        re.search(r"(?i)\bsettings?\b", said) or "ImproperlyConfigured" in failures[0].lineage
    )
    score = _READ_SETTING if is_blamed else _ANY_SETTING
    suspects = [Excerpt(module, "", score, "Django's settings")]
    # Settings may be split, as into `settings/base.py` and `settings/test.py`.
    is_split = dirname(module).endswith("settings")
    siblings = (
        p for p in evidence.tree.paths if dirname(p) == dirname(module) and p.endswith(".py")
    )
    named, read = set(re.findall(r"\w+", said)), _names_in_what_ran(failures[0], evidence)
    for path in siblings if is_split else [module]:
        for name in (d.name for d in evidence.tree.source(path).definitions if d.name.isupper()):
            if name in named:
                suspects.append(
                    Excerpt(path, name, _NAMED_SETTING, "a setting that the error names")
                )
            elif name in read:
                suspects.append(Excerpt(path, name, _READ_SETTING, "a setting that the code reads"))
    yield Clue(
        tests,
        f"The failure points to the settings in {module}." * bool(is_blamed),
        "",
        tuple(suspects),
    )


def _names_in_what_ran(failure: Failure, evidence: Evidence) -> set[str]:
    ran = sorted(evidence.calls.get(failure.nodeid, ()), key=evidence.passing.__getitem__)
    definitions = (one for target in ran[:_MOST_READERS] for one in evidence.find(target)[1])
    return {name for one in definitions if "settings" in one.mentions for name in one.mentions}
