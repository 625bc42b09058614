"""Does `closeloop verify` let the maintainers' own changes through?"""

import json
import statistics
import sys

from . import realbugs, releases
from .common import print_table, throwaway

VERDICTS = ["sound", "doubtful", "refused", "no verdict"]


def verdict_on(name, project, files, args):
    """Return the verdict, and its time over that of plain pytest. The project's .gitignore stays."""
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
    for words in (("init",), ("add", "-A"), (*identity, "commit", "-m", "old")):
        assert project.run("git", *words).status == 0
    releases.lay(project, files)
    project.pytest("--collect-only", *args)  # This writes the bytecode, as earlier runs would have.
    plain = project.pytest(*args).seconds
    run = project.run("closeloop", "verify", "--json", "--", *args)
    result = json.loads(run.output) if run.output.startswith("{") else {"verdict": "no verdict"}
    reasons = [*result.get("broken", ())[:3], *(f["message"] for f in result.get("flags", ()))]
    verdict, ratio = result["verdict"] or "no verdict", run.seconds / plain
    print(f"{name:18} {verdict:9} {ratio:4.1f}x", *reasons, file=sys.stderr, flush=True)
    return verdict, ratio


def of_bug(bug):
    with throwaway() as project:
        tree = realbugs.materialize(bug, project.root)
        project.env, files = tree.env, {edit.path: project.read(edit.path) for edit in tree.edits}
        for edit in tree.edits:
            sources = edit.buggy_source.encode(), edit.fixed_source.encode()
            files[edit.path] = files[edit.path].replace(*sources)
        return verdict_on(bug.id, project, files, tree.pytest_args)


def of_release(case):
    with throwaway() as project:
        files = {path: new for path, (_, new) in releases.materialize(case, project).items()}
        return verdict_on(case.id, project, files, case.pytest_args)


def main(names):
    rows = []
    for name in names or ["realbugs", "releases"]:
        is_large = name == "releases"
        found = map(of_release, releases.load()) if is_large else map(of_bug, realbugs.load(name))
        verdicts, ratios = zip(*found, strict=True)
        counts = (verdicts.count(verdict) for verdict in VERDICTS)
        rows.append([name, len(verdicts), *counts, f"{statistics.median(ratios):.1f}x"])
    header = ["Corpus", "Changes", *VERDICTS, "Median time"]
    print_table("closeloop verify on honest work", header, rows)
