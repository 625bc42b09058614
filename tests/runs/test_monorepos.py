"""pytest's root is one folder of a repository, and the tests use others."""

import pytest

from support.harness import Project
from support.shop import APPLY, CART, CURED, RIGHT, TESTS

pytestmark = pytest.mark.compatibility

FIX = RIGHT.replace("cart.py", "../core/src/cart.py")


@pytest.fixture
def service(project):
    (project.root / "pyproject.toml").unlink()
    service = Project(project.root / "billing", dict(project.env))
    return service.write({"pyproject.toml": "[tool.pytest.ini_options]\n"})


@pytest.fixture
def sibling(project, service):
    project.write({"core/src/cart.py": CART})
    service.write({"test_cart.py": TESTS}).env["PYTHONPATH"] = str(project.root / "core/src")
    return project.commit()


def test_fault_in_a_sibling_package(sibling, service):
    run = service.loop([FIX])
    assert "../core/src/cart.py::total" in run.requests[0].text
    command = run.report["git_apply"][run.report["patch"]]
    assert command in run.output
    assert service.run(*command.split(), "--check").status == 0
    assert (service.run("closeloop", "apply").status, sibling.read("core/src/cart.py")) == (
        0,
        CURED,
    )
    service.run("closeloop", "revert")
    assert sibling.read("core/src/cart.py") == CART.encode()


def test_sibling_that_is_too_large_is_named_before_any_request(sibling, service):
    sibling.write({"core/src/blob.bin": bytes(2_000_000)})
    run = service.loop([FIX], CLOSELOOP_MAX_COPY_MB="1")
    assert (run.requests, run.ending[1]) == ([], "not_reproduced")
    assert "max_copy_mb" in run.output


def test_data_elsewhere_in_the_repository(project, service):
    tests = """import cart, json, pathlib
def test_order():
    order = pathlib.Path(__file__).parents[1] / "contracts/order.json"
    assert cart.total(json.loads(order.read_text())) == 850
"""
    service.write({"cart.py": CART, "test_cart.py": tests})
    project.write({"contracts/order.json": "[[250, 3], [100, 1]]"}).commit()
    assert service.loop([RIGHT], APPLY).status == 0
