"""python -m bench [NAME [ARGUMENT...]]; docs/benchmarks.md lists the names."""

import os
import subprocess
import sys
from pathlib import Path

from . import challenge, context, false_alarms, overhead, releases, repair, scale, scores, slow

BENCHMARKS = {
    "overhead": overhead.main,
    "slow": slow.main,
    "releases": releases.main,
    "verify": false_alarms.main,
    "scale": scale.main,
    "guard": scores.guard,
    "challenge": challenge.main,
    "context": context.main,
    "builtin": scores.builtin,
    "identity": scores.identity,
    "repair": repair.main,
}


def run(name, args):
    if name == "repair" and not repair.has_endpoint():
        serve = Path(__file__).parents[1] / "live" / "serve.py"
        subprocess.run(
            [sys.executable, serve, sys.executable, "-m", "bench", name, *args], check=True
        )
    else:
        BENCHMARKS[name](args)


if sys.argv[1:] and sys.argv[1] not in BENCHMARKS:
    sys.exit(f"Choose one of {', '.join(BENCHMARKS)}.")
print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores")
for chosen in sys.argv[1:2] or ["overhead", "slow", "scale", "releases", "guard", "repair"]:
    run(chosen, sys.argv[2:])
