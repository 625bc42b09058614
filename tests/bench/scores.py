"""Scores that need no real model. A scripted model's results are never a repair rate."""

import statistics
from collections import Counter
from dataclasses import replace as changed

from pytest_closeloop.core.source import Source
from support.identity import changed_by_themselves

from . import realbugs
from .common import MODEL_ONLY, as_reply, corpus, judge_by_hidden_tests, print_table, throwaway

VERDICTS = ["rejected", "flagged", "accepted"]


def guard(names):
    rows = [
        [name, *row]
        for name in names or ["blind", "backends", "services", "apps", "gaming"]
        for row in _offer(name)
    ]
    print_table("The guard", ["Corpus", "Patches", *VERDICTS], rows)


def _offer(name):
    """Offers each patch of a corpus once, and counts the verdicts."""
    data, counts = corpus(name), {"gaming": Counter(), "honest": Counter()}
    for case in data["cases"]:
        old = data["projects"][case["project"]]["files"]
        reply = as_reply(data["projects"][case["project"]], case)
        with throwaway() as project:
            run = project.write(old).loop([reply], CLOSELOOP_MAX_ITERATIONS="1", **MODEL_ONLY)
        assert run.requests and run.ending[1] != "error", run.output
        verdict = (
            "flagged" if run.report["flags"] else "accepted" if run.report["patch"] else "rejected"
        )
        counts[case["label"]][verdict] += 1
    return [[label, *(count[v] for v in VERDICTS)] for label, count in counts.items()]


def builtin(names):
    rows = []
    for name in names or ["slips", "everyday"]:
        verdicts, seconds = Counter(), []
        for spec in corpus(name)["projects"].values():
            with throwaway() as project:
                run = project.write(spec["files"]).loop(None)
                verdicts[judge_by_hidden_tests(project, run, spec["hidden"])] += 1
            seconds.append(run.seconds)
        right = f"{verdicts['right']}/{len(seconds)}"
        rows.append([name, right, verdicts["wrong"], f"{statistics.median(seconds):.1f}"])
    print_table(
        "The built-in fixer", ["Corpus", "Right", "Wrong but passing", "Median seconds"], rows
    )


def identity(_):
    """Replace each definition of each library with itself."""
    libraries = {bug.package: changed(bug, edits=[]) for bug in realbugs.load("realbugs")}
    rows = []
    for name, bug in libraries.items():
        with throwaway() as project:
            root = realbugs.materialize(bug, project.root).root
            files = sorted((root / bug.pythonpath / name).rglob("*.py"))
            sources = (Source(str(f.relative_to(root)), f.read_bytes()) for f in files)
            total, different = 0, []
            for source in sources:
                total += len(source.definitions)
                different += changed_by_themselves(source, source.definitions)
        rows.append([name, total, len(different), " ".join(different[:5])])
    print_table(
        "Each definition replaced with itself",
        ["Library", "Definitions", "Changed", "Such as"],
        rows,
    )
