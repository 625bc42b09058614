"""Do time and memory grow faster than the project does?"""

from support.harness import define

from .common import print_table, throwaway
from .measuring import measure


def generated(files):
    """Half are modules and half their tests, with four tests for each file."""
    project = {"pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\n"}
    for n in range(files // 2):
        folder = f"p{n // 50}"
        project[f"{folder}/m{n}.py"] = "".join(
            f"def f{k}(x):\n    return x + {k}\n" for k in range(8)
        )
        tests = "".join(f"def test_{k}():\n    assert m.f{k}(1) == {k + 1}\n" for k in range(8))
        project[f"tests/{folder}_tests/test_m{n}.py"] = f"from {folder} import m{n} as m\n{tests}"
    return project | {"p0/m0.py": project["p0/m0.py"].replace("x + 3", "x - 3")}


def failing(number):
    """So many cases that fail for one cause."""
    tests = f"import m, pytest\n@pytest.mark.parametrize('n', range({number}))\n"
    tests += "def test_it(n): assert m.f3(n) == n + 3\n"
    return {
        "pyproject.toml": "",
        "p0/m0.py": "def f3(x):\n    return x - 3\n",
        "test_m.py": tests.replace("import m,", "import p0.m0 as m,"),
    }


def compare(title, projects, options):
    fix, costs = define("p0/m0.py::f3", "def f3(x):\n    return x + 3"), []
    for files in projects:
        with throwaway() as project:
            project.write(files).pytest("-q", "--co")
            costs.append([measure(project, steps, options) for steps in (None, [fix])])
    rows = [
        [
            name,
            f"{large.seconds / small.seconds:.1f}x",
            f"{large.largest_mb / small.largest_mb:.1f}x",
        ]
        for name, small, large in zip(
            ("Plain pytest", "Red to verified patch"), *costs, strict=True
        )
    ]
    print_table(f"{title}, against a tenth of that", ["", "Time", "Memory"], rows)


def main(names):
    if "failures" not in names:
        compare("20,000 tests in 5,000 files", map(generated, (500, 5000)), ["-q"])
    if "files" not in names:
        compare("20,000 failures of one cause", map(failing, (2000, 20_000)), ["-q", "--tb=no"])
