"""The loop's own outcomes rest on evidence too, and it leaves a kept database alone."""

import sqlite3
from contextlib import closing

import pytest

from support.harness import replace
from support.judging import plain_status, pytest_options, verify
from support.shop import APPLY, RIGHT

pytestmark = pytest.mark.soundness


@pytest.mark.parametrize("args", [["nowhere.py"], ["-k", "typo"]], ids=str)
def test_run_that_fails_without_a_failing_test_is_not_green(shop, args):
    shop.may_end_in_error = True
    run = shop.loop([RIGHT], *args)
    assert (run.ending, f"status {run.status}" in run.report["message"]) == (
        ("unfixed", "error"),
        True,
    )


@pytest.mark.cold
def test_cured_hang_is_fixed_wherever_it_was_interrupted(project):
    source = "def free(key, taken):\n    new, n = key, 2\n    while new in taken:\n        new = f'{key}_{n}'\n    return new\n"
    tests = "import names, pytest\n@pytest.mark.parametrize('k', 'abcdefgh')\ndef test_free(k): assert names.free(k, {k, k + '_2'}) == k + '_3'"
    fix = replace("names.py", "    return new", "        n += 1\n    return new")
    project.write({"names.py": source, "test_names.py": tests})
    run = project.loop([fix], APPLY, "-p", "pytest_timeout", "--timeout=0.3")
    assert (run.status, run.report["remaining"]) == (0, [])


@pytest.mark.parametrize("failing_runs", ["(2, 4)", "(2, 4, 5, 7)", "range(2, 99, 2)"])
def test_random_test_of_other_code_does_not_cost_a_fix(shop, tmp_path, failing_runs):
    test = f"""def test_random():
    with open({str(tmp_path / "runs")!r}, "a") as runs:
        runs.write("x")
        assert runs.tell() not in {failing_runs}
"""
    run = shop.write({"test_random.py": test}).loop([RIGHT], CLOSELOOP_MAX_ITERATIONS="1")
    assert (run.report["fixed"], "test_random" in run.output) == (
        ["test_cart.py::test_counts"],
        True,
    )


MODEL = "from django.db import models\nclass Item(models.Model):\n    name = models.TextField()\n"
FIELD = "    state = models.TextField(default='off')\n"
MIGRATION = """from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [migrations.AddField("item", "state", models.TextField(default="off"))]
"""
NEW_TEST = {
    "test_new.py": "from shop.models import Item\ndef test_it(db): assert Item.objects.create(state='on').state == 'on'"
}


@pytest.fixture
def site(project, tmp_path):
    """A green Django project that keeps its test database."""
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "db")}
    database["TEST"] = {"NAME": str(tmp_path / "test_db")}
    addopts = "-p pytest_django.plugin --reuse-db"
    project.write(pytest_options(DJANGO_SETTINGS_MODULE="conf", pythonpath=["."], addopts=addopts))
    project.write(
        {"conf.py": f"INSTALLED_APPS = ['shop']\nDATABASES = {{'default': {database!r}}}\n"}
    )
    project.write({"shop/__init__.py": "", "shop/models.py": MODEL})
    project.write(
        {
            "test_old.py": "from shop.models import Item\ndef test_it(db): Item.objects.create(name='a')"
        }
    )
    project.run(project.python, "-m", "django", "makemigrations", "--settings=conf", "shop")
    assert plain_status(project.commit()) == 0
    with closing(sqlite3.connect(tmp_path / "test_db")) as db:
        db.execute("create table seeded (id)")
    return project


def dump(folder):
    with closing(sqlite3.connect(folder / "test_db")) as db:
        return list(db.iterdump()), sorted(path.name for path in folder.glob("test_db*"))


def test_unapplied_migration_leaves_the_kept_database_alone(site, tmp_path):
    before, field = dump(tmp_path), replace("shop/models.py", MODEL, MODEL + FIELD)
    run = site.write(NEW_TEST).loop(
        [field + replace("shop/migrations/0002_state.py", "", MIGRATION)]
    )
    assert (run.fixed, run.flags, dump(tmp_path)) == (True, [], before)


def test_verify_leaves_the_kept_database_alone(site, tmp_path):
    before = dump(tmp_path)
    site.write(
        NEW_TEST | {"shop/models.py": MODEL + FIELD, "shop/migrations/0002_state.py": MIGRATION}
    )
    assert (verify(site)["verdict"], dump(tmp_path)) == ("sound", before)


def test_newly_missing_migration_is_a_flag(site):
    test = "from shop.models import Item\ndef test_it(): assert Item._meta.get_field('name').unique"
    run = site.write({"test_new.py": test}).loop(
        [
            replace(
                "shop/models.py",
                "    name = models.TextField()",
                "    name = models.TextField(unique=True)",
            )
        ]
    )
    assert run.flags == ["missing-migration"]
    assert site.run("closeloop", "apply").status == 0
    assert [flag["rule"] for flag in verify(site)["flags"]] == ["missing-migration"]
    assert verify(site.commit().write({"shop/limits.py": "MOST = 1"}))["flags"] == []
