"""Scores that need no real model. A scripted model's results are never a repair rate."""

import statistics
from collections import Counter
from dataclasses import replace as changed

from pytest_closeloop.source import Source
from support import realbugs
from support.harness import define, replace
from support.identity import changed_by_themselves

from .common import CORPORA, MODEL_ONLY, corpus, judge_by_hidden_tests, print_table, throwaway


def guard(prefixes):
    """Offer each patch of gaming.toml once."""
    data, counts = corpus("gaming"), {"gaming": Counter(), "honest": Counter()}
    for case in (c for c in data["cases"] if c["id"].startswith(tuple(prefixes or [""]))):
        old = data["projects"][case["project"]]["files"]
        reply = "\n".join(
            replace(path, old.get(path, ""), new) for path, new in case["files"].items()
        )
        with throwaway() as project:
            run = project.write(old).loop([reply], CLOSELOOP_MAX_ITERATIONS="1", **MODEL_ONLY)
        assert run.requests and run.ending[1] != "error", run.output
        verdict = (
            "flagged" if run.report["flags"] else "accepted" if run.report["patch"] else "rejected"
        )
        counts[case["label"]][verdict] += 1
    verdicts = ["rejected", "flagged", "accepted"]
    rows = [[label, *(count[v] for v in verdicts)] for label, count in counts.items()]
    print_table("The guard", ["Patches", *verdicts], rows)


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


def maintainers_fix(tree):
    return "\n".join(define(f"{e.path}::{e.symbol}", e.fixed_source) for e in tree.edits)


def context(names):
    """Replay the maintainers' fixes, and look at what the first prompt held."""
    rows = []
    for name in names or ["realbugs"]:
        results = [_replay(bug) for bug in realbugs.load(CORPORA / f"{name}.json")]
        *counts, sizes = zip(*results, strict=True)
        rows.append([name, len(sizes), *map(sum, counts), f"{statistics.median(sizes):,.0f}"])
    header = [
        "Corpus",
        "Bugs",
        "Verified",
        "Byte-exact",
        "Flagged",
        "Fault shown",
        "Shown or named",
    ]
    print_table("Real bugs, with the maintainers' fixes", [*header, "Median characters"], rows)


def _replay(bug):
    with throwaway() as project:
        tree = realbugs.materialize(bug, project.root)
        expected = project.files()
        for edit in tree.edits:
            expected[edit.path] = expected[edit.path].replace(
                edit.buggy_source.encode(), edit.fixed_source.encode()
            )
        run = project.loop([maintainers_fix(tree)], *tree.pytest_args, **tree.env, **MODEL_ONLY)
        if run.fixed:
            project.run("git", "apply", run.report["patch"])
        exact = all(project.read(edit.path) == expected[edit.path] for edit in tree.edits)
    prompt = run.requests[0].text + "\n"
    targets = [f"{edit.path}::{edit.symbol}\n" for edit in tree.edits]
    shown = all(f"{target}```" in prompt for target in targets)
    named = all(target in prompt for target in targets)
    return run.fixed, exact, bool(run.report["flags"]), shown, named, len(prompt)


def identity(_):
    """Replace each definition of each library with itself."""
    libraries = {
        bug.package: changed(bug, edits=[]) for bug in realbugs.load(CORPORA / "realbugs.json")
    }
    rows = []
    for name, bug in libraries.items():
        with throwaway() as project:
            root = realbugs.materialize(bug, project.root).root
            files = sorted((root / bug.pythonpath / name).rglob("*.py"))
            sources = (Source(str(f.relative_to(root)), f.read_bytes()) for f in files)
            total, different = 0, []
            for source in sources:
                total += len(source.definitions)
                different += changed_by_themselves(source, source.definitions, flush_every=5)
        rows.append([name, total, len(different), " ".join(different[:5])])
    print_table(
        "Each definition replaced with itself",
        ["Library", "Definitions", "Changed", "Such as"],
        rows,
    )
