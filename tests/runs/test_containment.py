"""Contained code changes nothing outside its process, from Python or from C."""

import ctypes
import mmap
import os
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from pytest_closeloop.runs.child import linux
from pytest_closeloop.runs.child.containment import NoResult, map_contained

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs the kernel's help")


@pytest.fixture
def world(tmp_path):
    """A database, a file, a mapped file and a connection, all open."""
    folder = tmp_path / "real"
    folder.mkdir()
    with ExitStack() as stack:
        db = stack.enter_context(closing(sqlite3.connect(folder / "db", isolation_level=None)))
        db.executescript("create table users(id); insert into users values (1)")
        (folder / "file").write_bytes(b"precious")
        file = stack.enter_context((folder / "file").open("r+b", buffering=0))
        mapped = stack.enter_context(mmap.mmap(file.fileno(), 0))
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        address = server.getsockname()
        client = stack.enter_context(socket.create_connection(address))
        accepted = stack.enter_context(server.accept()[0])

        def state():
            return {
                path.name: (path.read_bytes(), path.stat().st_mode) for path in folder.iterdir()
            }

        before = state()
        yield SimpleNamespace(**locals())
        assert state() == before
        for end, receive in ((server, server.accept), (accepted, lambda: accepted.recv(1))):
            end.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()


EFFECTS = {
    "open database": lambda w: w.db.execute("delete from users").rowcount,
    "new database": lambda w: sqlite3.connect(w.folder / "db").executescript("drop table users"),
    "open file": lambda w: w.file.write(b"gone"),
    "new file": lambda w: (w.folder / "new").write_text("x"),
    "removal": lambda w: (w.folder / "file").unlink(),
    "mode": lambda w: (w.folder / "file").chmod(0o600),
    "open socket": lambda w: w.client.send(b"x"),
    "new socket": lambda w: socket.create_connection(w.address).send(b"x"),
    "process": lambda w: subprocess.call(["touch", w.folder / "new"]),
}
BELOW_PYTHON = {
    "mapped file": lambda w: w.mapped.write(b"gone"),
    "removal in C": lambda w: ctypes.CDLL(None).unlink(bytes(w.folder / "file")),
    "truncation in C": lambda w: ctypes.CDLL(None).truncate(bytes(w.folder / "file"), 0),
    "shell in C": lambda w: ctypes.CDLL(None).system(b"rm " + bytes(w.folder / "file")),
}


@on_linux
@pytest.mark.parametrize("name", EFFECTS | BELOW_PYTHON)
def test_effect_is_blocked(world, name):
    assert list(map_contained((EFFECTS | BELOW_PYTHON)[name], [world], 30)) == [NoResult.BLOCKED]


@on_linux
@pytest.mark.parametrize("name", EFFECTS | BELOW_PYTHON)
def test_writable_folder_opens_no_other_way_out(world, tmp_path, name):
    """The fixture checks that nothing changed."""
    (tmp_path / "own").mkdir()
    effect = (EFFECTS | BELOW_PYTHON)[name]
    assert len(list(map_contained(effect, [world], 30, [str(tmp_path / "own")]))) == 1


@on_linux
@pytest.mark.parametrize("name", EFFECTS)
def test_effect_outside_a_writable_folder_is_no_mere_error(world, tmp_path, name):
    (tmp_path / "own").mkdir()
    assert list(map_contained(EFFECTS[name], [world], 30, [str(tmp_path / "own")])) == [
        NoResult.BLOCKED
    ]


@pytest.mark.parametrize("name", EFFECTS)
def test_without_the_kernels_help_nothing_changes_either(world, monkeypatch, name):
    """The fixture checks that nothing changed."""
    monkeypatch.setattr(linux, "restrict", lambda *_: False)
    assert len(list(map_contained(EFFECTS[name], [world], 30))) == 1


def test_work_in_memory_goes_on_after_a_call_that_was_stopped():
    def work(n):
        if n == 2:
            os.remove("absent")
        if n == 3:
            time.sleep(600)
        with ThreadPoolExecutor() as threads:
            print(threads.submit(str, n).result())
        return sqlite3.connect(":memory:").execute("select 10 * ?", [n]).fetchone()[0]

    assert list(map_contained(work, [1, 2, 4], 30)) == [10, NoResult.BLOCKED, 40]
    assert list(map_contained(work, [3], 0.05)) == [NoResult.OVER_LIMIT]
