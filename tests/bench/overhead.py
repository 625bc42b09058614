"""What does the loop cost? With an instant scripted model, as ratios to plain pytest.

Each round measures every variant once, so that all of them meet the same load.
"""

import json
import statistics
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from support.examiner import challenged, module
from support.harness import define
from support.shop import RIGHT, SHOP

from . import realbugs
from .common import MODEL_ONLY, print_table, throwaway
from .measuring import measure

ROUNDS = 5
FAILED_ATTEMPTS = 4


def main(args):
    rounds = int(args[0]) if args else ROUNDS
    rows = [*when_green(rounds), *long_suite(rounds), *tiny_suite(rounds), *short_suite(rounds)]
    print_table("What does the loop cost?", ["", "Median (range)", "Target"], rows)


def when_green(rounds):
    with checkout("click-1", fixed=True) as (project, _, options):
        installed, flag = ratios(
            rounds,
            lambda: measure(project, None, [*options, "-p", "no:closeloop"]).seconds,
            lambda: measure(project, None, options).seconds,
            lambda: measure(project, ["unused"], options).seconds,
        )
    yield ["Installed, without the flag", installed, "1.02x"]
    yield ["With the flag, all green", flag, "1.2x"]


def long_suite(rounds):
    with checkout("click-1") as (project, tree, options):
        fix, miss, challenge = ratios(
            rounds,
            lambda: measure(project, None, options).seconds,
            lambda: measure(project, [tree.maintainers_fix], options).seconds,
            lambda: seconds_a_miss(project, tree, options),
            lambda: seconds_a_challenge(project, tree, options),
        )
    yield ["Red to verified patch, click-1", fix, "3.0x"]
    yield ["Each further failed attempt there", miss, "0.25x"]
    yield ["A challenge of eight tests on top", challenge, "0.3x"]


def seconds_a_challenge(project, tree, options):
    """From the challenge's request to its results."""
    check = "def test_{0}():\n    assert click.Option(['--a{0}']).name == 'a{0}'\n"
    tests = "import click\n" + "".join(map(check.format, range(8)))
    run = challenged(project, [tree.maintainers_fix], [module(tests)], *options, **MODEL_ONLY)
    assert [test["after"] for test in run.report["challenge"]] == ["passed"] * 8, run.output
    journal = json.loads(project.run("closeloop", "log", "--json").output)
    last = {entry["event"]: datetime.fromisoformat(entry["time"]) for entry in journal}
    return (last["Challenged"] - last["Asked"]).total_seconds()


def tiny_suite(rounds):
    with throwaway() as project:
        project.write(SHOP | {"pyproject.toml": ""})
        [fix] = ratios(
            rounds,
            lambda: measure(project, None, []).seconds,
            lambda: measure(project, [RIGHT], []).seconds,
        )
    yield ["Red to verified patch, three tests", fix, "6x"]


def seconds_a_miss(project, tree, options):
    """From one request to the next, where the reply was an edit that did not help."""
    [edit], asked = tree.edits, []

    def reply(_):
        asked.append(time.monotonic())
        if len(asked) > FAILED_ATTEMPTS:
            return tree.maintainers_fix
        miss = edit.buggy_source.replace("return var", f"return var + '{len(asked)}'")
        return define(f"{edit.path}::{edit.symbol}", miss)

    measure(project, [reply], options)
    return statistics.mean(later - earlier for earlier, later in pairwise(asked))


def short_suite(rounds):
    with checkout("toolz-1") as (project, tree, options):
        steps = [tree.maintainers_fix]
        [fix] = ratios(
            rounds,
            lambda: measure(project, None, options).seconds,
            lambda: measure(project, steps, options).seconds,
        )
        plain, loop = (measure(project, given, options, memory=True) for given in (None, steps))
    largest, together = loop.largest_mb - plain.largest_mb, loop.together_mb - plain.together_mb
    yield ["Red to verified patch, toolz-1", fix, "4x"]
    yield ["Peak memory above pytest's, toolz-1: largest process", f"{largest:.0f} MB", "100 MB"]
    yield ["The same, all processes together", f"{together:.0f} MB", "100 MB"]


@contextmanager
def checkout(name, *, fixed=False):
    [bug] = [bug for bug in realbugs.load("realbugs") if bug.id == name]
    with throwaway() as project:
        tree = realbugs.materialize(replace(bug, edits=[]) if fixed else bug, project.root)
        project.env = tree.env
        yield project, tree, [*tree.pytest_args, "-q"]


def ratios(rounds, plain, *variants):
    """Each variant's time over the mean of the plain runs just before and after its round."""
    plain()  # Warms the caches.
    before, found = plain(), []
    for _ in range(rounds):
        seconds, after = [variant() for variant in variants], plain()
        found.append([one / statistics.mean([before, after]) for one in seconds])
        before = after
    return [
        f"{statistics.median(column):.2f}x ({min(column):.2f} to {max(column):.2f})"
        for column in zip(*found, strict=True)
    ]
