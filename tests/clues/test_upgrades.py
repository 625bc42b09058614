"""What is said after an upgrade. `ledger` stands for an installed package."""

import pytest

from pytest_closeloop.patches import FileChange
from pytest_closeloop.verify.dependencies import changes_dependencies
from support.explaining import explanation
from support.harness import replace
from support.shop import GIVE_UP, RIGHT

pytestmark = pytest.mark.no_replay
LIBRARY = """import warnings
def __getattr__(name):
    if name == "lazy":
        return 1
    raise AttributeError(f"module 'ledger' has no attribute {name!r}", name=name, obj=__import__("ledger"))
def nan():
    return 0
def route(path):
    warnings.warn("routes need a name", RuntimeWarning, stacklevel=2)
    return path
"""


@pytest.fixture
def upgraded(project, tmp_path):
    project.write({"../site-packages/ledger/__init__.py": LIBRARY})
    project.env |= {"PYTHONPATH": str(tmp_path / "site-packages"), "CLOSELOOP_BUILTIN": "off"}
    return project


def test_dead_imports_are_listed_at_once_and_those_left_are_reported(upgraded):
    guarded = "try:\n    from ledger import ancient\nexcept ImportError:\n    pass\n"
    guarded += "with contextlib.suppress(ImportError):\n    from ledger import ancient\n"
    upgraded.write(
        {
            "urls.py": "from ledger import url\nHOME = url('/')\n",
            "export.py": f"from ledger import dump, lazy\n{guarded}",
            "cron.py": "import ledger.jobs\n",
            "test_urls.py": "import urls\ndef test_it(): assert urls.HOME == '/'",
        }
    )
    fix = replace("urls.py", "import url", "import route as url")
    run = upgraded.loop([fix + replace("cron.py", "ledger.jobs", "ledger")])
    prompt = run.requests[0].text
    assert "export.py:1: from ledger import dump" in prompt and "import ledger.jobs" in prompt
    assert "import lazy" not in prompt and "ancient" not in prompt
    assert run.report["notes"] == [
        "No test runs what the patch changes in cron.py.",
        "With the patch, these imports still do not resolve:\nexport.py:1: from ledger import dump",
    ]


def test_suggestion_and_grouped_warnings_reach_the_model(upgraded):
    source = "import ledger\ndef empty():\n    ledger.route('/')\n    return ledger.NaN()\n"
    tests = "import stats\ndef test_a(): stats.empty()\ndef test_b(): stats.empty()"
    run = upgraded.write({"stats.py": source, "test_stats.py": tests}).loop([GIVE_UP])
    for text in (run.requests[0].text, run.output.partition("closeloop: 2 still")[2]):
        assert "Did you mean: 'nan'?" in text
        assert "RuntimeWarning: routes need a name (at stats.py:3), in 2 tests" in text


def test_namesake_is_a_guess_from_the_libraries_and_never_from_the_project(upgraded):
    upgraded.write({"../site-packages/ledger_robots/__init__.py": "", "mine/robots.py": ""})
    text = explanation(upgraded.write({"test_it.py": "import ledger.robots"}))
    assert "As a guess, `ledger.robots` may have moved: `ledger_robots`" in text
    assert "mine/robots.py" not in text


def test_skipped_tests_are_counted_beside_the_passes(shop):
    shop.write({"test_later.py": "import pytest\n@pytest.mark.skip\ndef test_it(): pass"})
    [fix] = shop.loop([RIGHT]).report["fixes"]
    assert fix["evidence"][0].startswith("3 tests passed, 1 skipped, none broke")


def test_advice_on_a_dependency_is_not_called_tried(shop):
    shop.write({"pyproject.toml": '[project]\ndependencies = ["ledger<7"]\n'})
    run = shop.loop([replace("pyproject.toml", "ledger<7", "ledger") + GIVE_UP])
    assert run.report["unverified"][0]["finding"].startswith("It was not tried")


@pytest.mark.parametrize(
    ("path", "old", "new", "is_dependency"),
    [
        ("requirements/dev-requirements.txt", "a", "b", True),
        ("setup.cfg", "install_requires = a", "install_requires = a>=2", True),
        ("pyproject.toml", "[tool.poetry.dependencies]\na = '1'", "", True),
        ("pyproject.toml", "[tool.pytest]\nminversion = '8'", "", False),
        ("conftest.py", "a = 1", "assert a >= 2", False),
    ],
)
def test_which_edits_change_a_dependency(path, old, new, is_dependency):
    assert changes_dependencies(FileChange(path, old.encode(), new.encode())) == is_dependency


def test_circle_of_imports_is_not_taken_for_a_move(project):
    files = {"a.py": "import b\ndef f(): pass", "b.py": "from a import f", "test_a.py": "import a"}
    text = explanation(project.write(files))
    assert "circular import" in text and "may have moved" not in text
