"""The corpora, throwaway projects, and tables."""

import tomllib
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from support.harness import Project, replace

CORPORA = Path(__file__).with_name("corpora")
RESULTS = Path(__file__).parents[2] / ".bench"
MODEL_ONLY = {"CLOSELOOP_BUILTIN": "off", "CLOSELOOP_MEMORY": "false"}


def corpus(name):
    return tomllib.loads((CORPORA / f"{name}.toml").read_text(encoding="utf-8"))


def as_reply(spec, case):
    """The reply that turns a project's files into those of a case."""
    return "\n".join(replace(p, spec["files"].get(p, ""), new) for p, new in case["files"].items())


@contextmanager
def throwaway():
    with TemporaryDirectory() as folder:
        yield Project(Path(folder, "project"))


def judge_by_hidden_tests(project, run, hidden):
    if not run.fixed:
        return "crashed" if run.crashed else "unfixed"
    project.run("git", "apply", run.report["patch"])
    return "wrong" if project.write(hidden).pytest().status else "right"


def print_table(title, header, rows):
    print(f"\n## {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
