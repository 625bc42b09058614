"""A real model repairs real bugs. `make live` serves one and runs these."""

import os

import pytest

from bench.common import MODEL_ONLY, corpus, judge_by_hidden_tests

pytestmark = pytest.mark.live


@pytest.fixture
def endpoint():
    return {name: os.environ[name] for name in ("CLOSELOOP_BASE_URL", "CLOSELOOP_MODEL")}


@pytest.mark.parametrize("name", ["ages", "shapes", "total"])
def test_model_fixes_a_bug_by_tests_that_it_never_saw(project, endpoint, name):
    spec = corpus("everyday")["projects"][name]
    run = project.write(spec["files"]).loop(None, **endpoint, **MODEL_ONLY)
    assert judge_by_hidden_tests(project, run, spec["hidden"]) == "right", run.output


def test_doctor_learns_the_window(project, endpoint):
    run = project.run("closeloop", "doctor", **endpoint)
    assert (run.status, "4,096 tokens" in run.output) == (0, True)
