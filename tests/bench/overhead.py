"""What does the loop cost? With an instant scripted model, as ratios to plain pytest.

Each round measures every variant once, so that all of them meet the same load.
"""

import os
import statistics
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from support import realbugs
from support.harness import define
from support.standin import StandIn

from .common import CORPORA, MODEL_ONLY, print_table, throwaway
from .scores import maintainers_fix

FAILED_ATTEMPTS = 4


@dataclass(frozen=True)
class Cost:
    seconds: float
    largest_mb: float  # The peak of the largest process.
    together_mb: float  # The peak of all processes together, with shared pages counted once.


def measure(project, steps, args, *, memory=False):
    """Plain pytest if `steps` is None. Watching the memory of all processes takes time itself."""
    with StandIn(steps) if steps else nullcontext() as model:
        started, together = time.monotonic(), 0
        if model:
            process = project.start_loop(
                model, *args, **MODEL_ONLY, CLOSELOOP_NO_PROGRESS_AFTER="9"
            )
        else:
            process = project.start(project.python, "-m", "pytest", *args)
        os.set_blocking(process.stdout.fileno(), not memory)
        while memory and not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            together = max(together, tree_mb(process.pid))
            process.stdout.buffer.read()
            time.sleep(0.02)
        output = process.stdout.buffer.read() or b""
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.monotonic() - started
        run = project.finish(process, started, [])
    assert not model or run.report["outcome"] in ("fixed", "green"), output.decode()
    return Cost(seconds, usage.ru_maxrss / 1024, together)


def tree_mb(pid):
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        children = (
            c
            for task in Path(f"/proc/{pid}/task").iterdir()
            for c in (task / "children").read_text().split()
        )
        return own + sum(map(tree_mb, children))
    return 0


def ratios(variants, rounds):
    """The median ratio of each variant to the first, after a round that warms the caches."""
    next(iter(variants.values()))()
    times = [{name: run().seconds for name, run in variants.items()} for _ in range(rounds)]
    plain = next(iter(variants))
    return {name: statistics.median(one[name] / one[plain] for one in times) for name in variants}


def checkout(project, name, *, fixed=False):
    [bug] = [bug for bug in realbugs.load(CORPORA / "realbugs.json") if bug.id == name]
    tree = realbugs.materialize(replace(bug, edits=[]) if fixed else bug, project.root)
    project.env = tree.env
    return tree, [*tree.pytest_args, "-q"]


def main(args):
    rounds = int(args[0]) if args else 3
    with throwaway() as project:
        _, options = checkout(project, "click-1", fixed=True)
        variants = {
            "absent": lambda: measure(project, None, [*options, "-p", "no:closeloop"]),
            "installed": lambda: measure(project, None, options),
            "flag": lambda: measure(project, ["unused"], options),
        }
        green = ratios(variants, rounds)
    with throwaway() as project:
        tree, options = checkout(project, "click-1")
        [edit], fix = tree.edits, maintainers_fix(tree)
        misses = [
            define(
                f"{edit.path}::{edit.symbol}",
                edit.buggy_source.replace("return var", f"return var + '{n}'"),
            )
            for n in range(FAILED_ATTEMPTS)
        ]
        variants = {
            "plain": lambda: measure(project, None, options),
            "fix": lambda: measure(project, [fix], options),
            "misses": lambda: measure(project, [*misses, fix], options),
        }
        click = ratios(variants, rounds)
    with throwaway() as project:
        tree, options = checkout(project, "toolz-1")
        fix = maintainers_fix(tree)
        variants = {
            "plain": lambda: measure(project, None, options),
            "fix": lambda: measure(project, [fix], options),
        }
        toolz = ratios(variants, 2 * rounds + 1)
        plain, loop = (measure(project, steps, options, memory=True) for steps in (None, [fix]))
    rows = [
        ["Installed, without the flag", f"{green['installed']:.2f}x", "1.02x"],
        ["With the flag, all green", f"{green['flag']:.2f}x", "1.3x"],
        ["Red to verified patch, click-1", f"{click['fix']:.2f}x", "2.8x"],
        [
            "Each further failed attempt there",
            f"{(click['misses'] - click['fix']) / FAILED_ATTEMPTS:.2f}x",
            "0.25x",
        ],
        ["Red to verified patch, toolz-1", f"{toolz['fix']:.2f}x", "4x"],
        [
            "Peak memory above pytest's, toolz-1: largest process",
            f"{loop.largest_mb - plain.largest_mb:.0f} MB",
            "100 MB",
        ],
        [
            "The same, all processes together",
            f"{loop.together_mb - plain.together_mb:.0f} MB",
            "100 MB",
        ],
    ]
    print_table("What does the loop cost?", ["", "Measured", "Target"], rows)


def generated(files):
    """Half are modules and half their tests, with four tests for each file."""
    project = {"pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\n"}
    for n in range(files // 2):
        folder = f"p{n // 50}"
        project[f"{folder}/m{n}.py"] = "".join(
            f"def f{k}(x):\n    return x + {k}\n" for k in range(8)
        )
        tests = "".join(f"def test_{k}():\n    assert m.f{k}(1) == {k + 1}\n" for k in range(8))
        project[f"tests/{folder}_tests/test_m{n}.py"] = f"from {folder} import m{n} as m\n{tests}"
    return project | {"p0/m0.py": project["p0/m0.py"].replace("x + 3", "x - 3")}


def scale(_):
    fix, costs = define("p0/m0.py::f3", "def f3(x):\n    return x + 3"), []
    for files in (500, 5000):
        with throwaway() as project:
            project.write(generated(files)).pytest("-q", "--co")
            costs.append([measure(project, steps, ["-q"]) for steps in (None, [fix])])
    rows = [
        [
            name,
            f"{large.seconds / small.seconds:.1f}x",
            f"{large.largest_mb / small.largest_mb:.1f}x",
        ]
        for name, small, large in zip(
            ("Plain pytest", "Red to verified patch"), *costs, strict=True
        )
    ]
    print_table(
        "20,000 tests in 5,000 files, against a tenth of that", ["", "Time", "Memory"], rows
    )
