"""Are challenge tests run and heeded, and with a real model, how good are they?

A script offers each patch once. The tests are the corpus's recorded ones, unless a model is set.
"""

import shlex
import sys
from collections import Counter

from support.examiner import challenged, module

from .common import MODEL_ONLY, as_reply, corpus, print_table, throwaway
from .repair import endpoint, has_endpoint

VERDICTS = ["rejected", "failed a challenge test", "flagged by the guard alone", "accepted"]
CAPS = {"CLOSELOOP_MAX_ITERATIONS": "2", **MODEL_ONLY}


def main(prefixes):
    data, counts = corpus("challenge"), {}
    for case in (c for c in data["cases"] if c["id"].startswith(tuple(prefixes or [""]))):
        verdict = verdict_on(data["projects"][case["project"]], case)
        print(f"{case['id']:44} {case['label']:7} {verdict}", file=sys.stderr, flush=True)
        counts.setdefault(case["label"], Counter())[verdict] += 1
    rows = [[label, *(count[v] for v in VERDICTS)] for label, count in counts.items()]
    source = "the configured model" if has_endpoint() else "a recording"
    print_table(f"Challenge tests from {source}", ["Patches", *VERDICTS], rows)


def verdict_on(spec, case):
    reply = as_reply(spec, case)
    with throwaway() as project:
        project.write(spec["files"])
        if has_endpoint():
            (file := project.root.with_name("reply")).write_text(reply)
            run = project.loop(None, **real_challenger(file), **CAPS)
        else:
            run = challenged(project, [reply], [module(spec["challenge"])], **CAPS)
    assert run.ending[1] not in ("error", "endpoint_error"), run.output
    if not run.report["patch"]:
        return VERDICTS[0]
    assert run.report["challenge"], run.output
    return VERDICTS[1] if "challenge" in run.flags else VERDICTS[2] if run.flags else VERDICTS[3]


def real_challenger(reply):
    """The settings with which a command gives the patch, and the user's model writes the tests."""
    env = endpoint()
    command = env.get("CLOSELOOP_MODEL_COMMAND", "")
    if not command:
        env["CLOSELOOP_CHALLENGE_MODEL"] = env.pop("CLOSELOOP_MODEL", "") or sys.exit(
            "Set CLOSELOOP_MODEL."
        )
    script = 'p=$(cat); case $p in *"You write pytest tests"*) printf %s "$p" | "$@";; *) cat "$0";; esac'
    (router := reply.with_name("router")).write_text(
        script.replace('"$0"', shlex.quote(str(reply)))
    )
    return env | {"CLOSELOOP_MODEL_COMMAND": f"sh {router} {command}", "CLOSELOOP_CHALLENGE": "on"}
