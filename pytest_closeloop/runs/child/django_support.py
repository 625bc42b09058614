"""This module keeps a child off pytest-django's kept database, and lists migrations."""

import os
import signal
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ..protocol import DjangoFound, Gap, Job, Send

_SUFFIX = "_closeloop"


class DjangoSupport:
    """This plugin is registered only where pytest-django is. Django may still be unconfigured."""

    def __init__(self, job: Job, config: pytest.Config, send: Send) -> None:
        self._job = job
        self._send = send
        # With both of these flags, every run would make the kept database anew.
        recreates = config.option.reuse_db and config.option.create_db
        self._has_own_database = job.changes_schema or recreates
        if self._has_own_database:
            config.option.reuse_db = False  # pytest-django then drops the database at the end.

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        from pytest_django.lazy_django import django_settings_is_configured

        if django_settings_is_configured():
            missing = tuple(_missing_migrations()) if self._job.lists_migrations else ()
            self._send(DjangoFound(self._has_own_database, missing))
            if self._has_own_database:  # The runner interrupts a run, so that it still drops it.
                signal.signal(signal.SIGINT, signal.default_int_handler)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        """Rename the test databases last of all, after xdist's and the project's own changes."""
        if fixturedef.argname != "django_db_setup" or not self._has_own_database:
            return (yield)
        from django.conf import settings

        for alias, database in settings.DATABASES.items():
            self._rename(alias, database)
        try:
            return (yield)
        except SystemExit:  # This is how Django says that it may not create the database.
            self._send(Gap("", "database", f"a test database whose name ends in {_SUFFIX}"))
            raise

    def _rename(self, alias: str, database: dict[str, Any]) -> None:
        test = database.setdefault("TEST", {})
        name, engine = str(test.get("NAME") or ""), database.get("ENGINE", "")
        if name.endswith(_SUFFIX):  # A project's own `django_db_setup` may wrap the usual one.
            return
        if "sqlite" not in engine and "spatialite" not in engine:
            test["NAME"] = f"{name or 'test_' + database.get('NAME', '')}{_SUFFIX}"
        elif name and name != ":memory:" and "mode=memory" not in name:
            test["NAME"] = os.path.join(self._job.folder, f"{alias}_{os.getpid()}{_SUFFIX}")


def _missing_migrations() -> Iterator[str]:
    """Yield what `makemigrations` would write. Unlike that command, this opens no database."""
    from django.apps import apps
    from django.db.migrations.autodetector import MigrationAutodetector
    from django.db.migrations.loader import MigrationLoader
    from django.db.migrations.state import ProjectState

    loader = MigrationLoader(None, ignore_no_migrations=True)
    detector = MigrationAutodetector(loader.project_state(), ProjectState.from_apps(apps))
    for app, migrations in detector.changes(loader.graph).items():
        yield from (f"{app}: {step.describe()}" for one in migrations for step in one.operations)
