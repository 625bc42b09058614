"""python -m bench [overhead | scale | context | identity | (repair | guard | builtin) [CORPUS...]]"""

import os
import subprocess
import sys
from pathlib import Path

from . import context, overhead, repair, scale, scores

BENCHMARKS = {
    "overhead": overhead.main,
    "scale": scale.main,
    "guard": scores.guard,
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
    sys.exit(__doc__)
print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores")
for chosen in sys.argv[1:2] or ["overhead", "scale", "repair"]:
    run(chosen, sys.argv[2:])
