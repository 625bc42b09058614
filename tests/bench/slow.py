"""What five causes cost in a suite of 30 seconds, over plain pytest. The model is instant."""

import time

from support.harness import define
from support.shop import GIVE_UP

from .common import MODEL_ONLY, print_table, throwaway

SOURCES = {f"m{n}.py": f"def grow{n}(x):\n    return x - len('{'x' * n}')\n" for n in range(1, 6)}
SLOW = "import time, pytest\n@pytest.mark.parametrize('n', range(60))\ndef test_slow(n): time.sleep(0.5)\n"


def repair(project, *args):
    """Seconds to the first request, and to the end. Each reply holds one fix."""
    asked, due, started = [], dict(SOURCES), time.monotonic()

    def model(request):
        asked.append(time.monotonic())
        path = next((path for path, code in due.items() if code in request.text), None)
        return define(path, due.pop(path).replace(" - ", " + ")) if path else GIVE_UP

    run = project.loop([model], *args, **MODEL_ONLY)
    assert run.fixed, run.output
    return asked[0] - started, run.seconds


def main(_):
    with throwaway() as project:
        project.write(SOURCES | {"pyproject.toml": "", "test_slow.py": SLOW})
        for n in range(1, 6):
            test = f"import m{n}\ndef test_{n}(): assert m{n}.grow{n}(100) == {100 + n}\n"
            project.write({f"test_m{n}.py": test})
        suite = project.pytest().seconds
        (_, whole), (first, short) = repair(project), repair(project, "--lf")
        test = "import m1\ndef test_more(): assert m1.grow1(7) == 8\n"
        fix = {"m1.py": SOURCES["m1.py"].replace(" - ", " + "), "test_more.py": test}
        verified = project.commit().write(fix).run("closeloop", "verify")
        assert verified.status == 0, verified.output
    rows = [
        ["Five causes", f"{whole / suite:.2f}x", "2.4x"],
        ["The same with --lf", f"{short / suite:.2f}x", "1.4x"],
        ["With --lf, until the first request", f"{first / suite:.2f}x", "0.15x"],
        ["closeloop verify of one fix with a new test", f"{verified.seconds / suite:.2f}x", "1.3x"],
    ]
    print_table("A slow suite", ["", "Time", "Target"], rows)
