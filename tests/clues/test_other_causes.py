"""Causes beside the code: a data file, another test, chance, a hang."""

import re
import signal
import time

import pytest

from support.explaining import explanation
from support.harness import replace
from support.shop import GIVE_UP

pytestmark = pytest.mark.no_replay


def test_file_that_the_code_read_is_shown_and_an_ignored_one_only_named(project):
    source = "def fee():\n    return int(open('fee.txt').read()) + len(open('local.cfg').read())\n"
    test = "import store\ndef test_it(): assert store.fee() == 496"
    files = {"fee.txt": "510\n", "unread.txt": "7777", "local.cfg": "hidden"}
    project.write({"store.py": source, "test_store.py": test, **files}).commit()
    project.run("git", "rm", "--cached", "local.cfg")
    project.write({".gitignore": "local.cfg\n"})
    run = project.loop([replace("fee.txt", "510", "490")], CLOSELOOP_BUILTIN="off")
    prompt = run.requests[0].text
    assert run.fixed and "fee.txt\n```\n510" in prompt and "7777" not in prompt
    assert "local.cfg, which is private or git-ignored" in prompt and "hidden" not in prompt


def test_binary_file_that_the_code_names_is_not_sent(project):
    source = "def size():\n    return len(open('app.db', 'rb').read())\n"
    test = "import store\ndef test_it(): assert store.size() == 0"
    project.write({"store.py": source, "test_store.py": test, "app.db": b"SQLite\0\0a customer"})
    prompt = project.commit().loop([GIVE_UP], CLOSELOOP_BUILTIN="off").requests[0].text
    assert "def size" in prompt and "customer" not in prompt


def test_polluting_test_is_named(project):
    quiet = "".join(f"def test_quiet_{n}(): pass\n" for n in range(4))
    project.write(
        {
            "rates.py": "RATES = {'vat': 20}\n",
            "test_a.py": f"import rates\n{quiet}def test_cut(): rates.RATES.update(vat=5)\n",
            "test_b.py": f"import rates\n{quiet}def test_usual(): assert rates.RATES['vat'] == 20",
        }
    )
    text = explanation(project)
    assert "passes alone, and fails after test_a.py::test_cut" in text and "flaky" not in text


def test_flaky_test_gets_a_rate(project, tmp_path):
    runs = f"open({str(tmp_path / 'runs')!r}, 'a')"
    test = f"def test_it():\n    with {runs} as runs:\n        runs.write('x')\n        assert runs.tell() > 2 and runs.tell() % 3"
    text = explanation(project.write({"test_jobs.py": test}))
    assert re.search(r"test_it is flaky: failed \d of \d+ runs", text)


def test_hash_seed_is_named_if_it_decides(project, tmp_path):
    """The test fails for the user, and then under every seed but the first that it meets."""
    test = f"""import os, pathlib
def test_it():
    seed, first = os.environ["PYTHONHASHSEED"].removeprefix("random"), pathlib.Path({str(tmp_path / "first")!r})
    if seed and not first.exists():
        first.write_text(seed)
    assert seed and seed == first.read_text()
"""
    text = explanation(project.write({"test_sets.py": test}), PYTHONHASHSEED="random")
    [seed] = re.findall(r"PYTHONHASHSEED=(\d+)", text)
    assert seed != (tmp_path / "first").read_text()


@pytest.mark.cold
@pytest.mark.parametrize("is_shown", [True, False])
def test_interrupting_a_hanging_test_shows_where_it_stood(project, tmp_path, is_shown):
    project.write({".gitignore": "" if is_shown else "jobs.py"})
    began = tmp_path / "began"
    source = f"def drain(queue):\n    open({str(began)!r}, 'w').close()\n    while queue: pass\n"
    project.write(
        {"jobs.py": source, "test_jobs.py": "import jobs\ndef test_it(): jobs.drain([7])"}
    )
    process = project.start(project.python, "-m", "pytest", "--closeloop-explain")
    while not began.exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    run = project.finish(process, 0, [])
    text = run.output.partition("closeloop: interrupted")[2]
    assert run.status == 2 and "test_jobs.py::test_it was running" in text
    assert re.search(r"at jobs.py:\d in drain", text) and ("queue" in text) == is_shown
    assert ("queue = [7]" in text) == is_shown


@pytest.mark.compatibility
def test_django_template_and_settings_are_suspects_and_a_queryset_is_short(project):
    settings = """SECRET_KEY = "x"
ROOT_URLCONF = "urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
INSTALLED_APPS = ["django.contrib.contenttypes"]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["pages"]}]
"""
    urls = """from django.urls import path
from django.views.generic import TemplateView
urlpatterns = [path("", TemplateView.as_view(template_name="home.html"))]
"""
    tests = """def test_home(client):
    assert b"Welcome" in client.get("/").content
def test_kinds(db):
    from django.contrib.contenttypes.models import ContentType
    kinds = ContentType.objects.all()
    assert len(kinds) == 5
"""
    files = {"conf.py": settings, "urls.py": urls, "test_site.py": tests}
    project.write(files | {"pages/home.html": "<h1>Wellcome</h1>\n"})
    args = "-p", "pytest_django.plugin", "--ds=conf"
    text = explanation(project, *args)
    assert "pages/home.html" in text and "_query" not in text
    assert "kinds = QuerySet(model=<ContentType>, _result_cache=[<ContentType>])" in text
    run = project.loop([replace("pages/home.html", "Wellcome", "Welcome"), GIVE_UP], *args)
    assert run.report["fixed"] == ["test_site.py::test_home"]
    assert "conf.py" in run.requests[0].text
