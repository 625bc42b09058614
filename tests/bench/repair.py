"""Does the loop pay? One request, six independent requests, and the loop with a cap of six.

Each arm stops at its first pass, and the first of the six stands for the single request.
Finished sessions are kept under .bench/, so a run that was stopped goes on where it was.
"""

import json
import os
import re
import sys
from functools import partial

from . import realbugs, releases
from .common import (
    CORPORA,
    MODEL_ONLY,
    RESULTS,
    corpus,
    judge_by_hidden_tests,
    print_table,
    throwaway,
)

CAP = 6
SAMPLING = "0.8"  # The loop's own temperature after a miss.
NOT_THE_MODELS_DOING = ("endpoint_error", "cancelled", "error")


def endpoint():
    """The user's own model settings, which the harness would not pass on."""
    return {k: v for k, v in os.environ.items() if k.startswith(("CLOSELOOP_", "OPENAI_"))}


def small_bug(spec, env):
    with throwaway() as project:
        run = project.write(spec["files"]).loop(None, **env)
        return run, judge_by_hidden_tests(project, run, spec["hidden"])


def real_bug(bug, env):
    """These have no hidden tests: right means that the library's whole suite passes."""
    with throwaway() as project:
        tree = realbugs.materialize(bug, project.root)
        run = project.loop(None, *tree.pytest_args, **tree.env, **env)
        return run, "right" if run.fixed else "unfixed"


def release(case, env):
    with throwaway() as project:
        releases.materialize(case, project)
        run = project.loop(None, *case.pytest_args, **env)
        return run, "right" if run.fixed else "unfixed"


def bugs_of(name):
    if name == "releases":
        return {case.id: partial(release, case) for case in releases.load()}
    if (CORPORA / f"{name}.json").exists():
        return {bug.id: partial(real_bug, bug) for bug in realbugs.load(name)}
    return {key: partial(small_bug, spec) for key, spec in corpus(name)["projects"].items()}


class Notebook:
    def __init__(self, name):
        model = re.sub(
            r"\W+",
            "-",
            os.environ.get("CLOSELOOP_MODEL")
            or os.environ.get("CLOSELOOP_MODEL_COMMAND", "default"),
        )[-60:]
        self.path = RESULTS / f"repair-{model}-{name}.jsonl"
        self.path.parent.mkdir(exist_ok=True)
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self.rows = {row["key"]: row for row in map(json.loads, lines)}

    def session(self, key, repair, **settings):
        if key not in self.rows:
            run, verdict = repair(endpoint() | MODEL_ONLY | settings)
            if run.crashed or run.ending[1] in NOT_THE_MODELS_DOING:
                sys.exit(f"{key} gave no measurement:\n{run.output}")
            figures = {
                name: run.report.get(name, 0) for name in ("iterations", "tokens", "cost_usd")
            }
            self.rows[key] = {"key": key, "verdict": verdict, "seconds": run.seconds, **figures}
            with self.path.open("a") as file:
                print(json.dumps(self.rows[key] | {"stop": run.ending[1]}), file=file)
            print(f"{key:24} {verdict:8} {run.seconds:5.0f} s", file=sys.stderr, flush=True)
        return self.rows[key]


def samples(name, repair, notebook):
    found = []
    while len(found) < CAP and not any(s["verdict"] in ("right", "wrong") for s in found):
        settings = {
            "CLOSELOOP_MAX_ITERATIONS": "1",
            "CLOSELOOP_TEMPERATURE": SAMPLING if found else "0",
        }
        found.append(notebook.session(f"{name}/sample-{len(found) + 1}", repair, **settings))
    return found


def arms(bugs, notebook):
    """One arm after the other: a server that has just seen a prompt answers it differently."""
    # Only the cap ends the loop, so that both arms may spend the same.
    caps = {"CLOSELOOP_MAX_ITERATIONS": str(CAP), "CLOSELOOP_NO_PROGRESS_AFTER": str(CAP)}
    loops = [[notebook.session(f"{name}/loop", repair, **caps)] for name, repair in bugs.items()]
    sampled = [samples(name, repair, notebook) for name, repair in bugs.items()]
    return {
        "one request": [sessions[:1] for sessions in sampled],
        "six independent requests": sampled,
        "the loop, cap of six": loops,
    }


def has_endpoint():
    ways = {"CLOSELOOP_BASE_URL", "OPENAI_BASE_URL", "OPENAI_API_KEY", "CLOSELOOP_MODEL_COMMAND"}
    return bool(endpoint().keys() & ways)


def as_users_run_it(bugs, notebook):
    """For the libraries: one session each, with the default caps."""
    return {
        "the loop": [[notebook.session(f"{name}/default", repair)] for name, repair in bugs.items()]
    }


def main(names):
    for name in names or ["everyday", "slips"]:
        rows = []
        measure = as_users_run_it if (CORPORA / f"{name}.json").exists() else arms
        for arm, results in measure(bugs_of(name), Notebook(name)).items():
            verdicts = [sessions[-1]["verdict"] for sessions in results]
            sessions = [session for sessions in results for session in sessions]
            totals = [sum(s[key] for s in sessions) for key in ("iterations", "tokens", "seconds")]
            counts = [f"{verdicts.count('right')}/{len(verdicts)}", verdicts.count("wrong")]
            costs = [session.get("cost_usd") for session in sessions]
            cost = f"${sum(filter(None, costs)):.2f}" if any(costs) else "unknown"
            rows.append([arm, *counts, *(f"{total:,.0f}" for total in totals), cost])
        header = ["Arm", "Right", "Wrong but passing", "Requests", "Tokens", "Seconds", "Cost"]
        print_table(f"Does the loop pay? ({name})", header, rows)
