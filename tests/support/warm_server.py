"""Starts the user's pytest and the SDK's process as forks of this one, which has loaded their imports.

The children in the scratch copy, which give every verdict, start exactly as they do for users. But
the forks made here share one hash seed, are not their caller's children, and skip `atexit` and the
wait for threads. A test of such things in the user's own process is marked `cold`.

    warm_server.py SOCKET CLIENT
"""

import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress

PRELOADED = [
    *("openai", "pytest_closeloop.edits.transform"),
    *("pytest_closeloop.integration.after_run", "pytest_closeloop.integration.user_run"),
]


def serve(address, client):
    for name in PRELOADED:
        importlib.import_module(name)
    for name in importlib.import_module("_pytest.config").default_plugins:
        importlib.import_module(f"_pytest.{name}")
    for name in ("email.message", "email.parser", "pdb", "pkgutil", "tomllib", "unittest"):
        importlib.import_module(name)  # pytest imports these once it runs.
    process = importlib.import_module("pytest_closeloop.llm.sdk_process")
    process.Client("http://127.0.0.1:9", "none")  # This loads the rest of the SDK.
    gc.freeze()
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(address)
        server.listen()
        print("ready", flush=True)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as connection:
                if not os.fork():
                    server.close()
                    supervise(connection, client)


def supervise(connection, client):
    """Tells the client how its process ended, or ends that process if the client is killed."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(connection, 1, 3)[1]
    order = marshal.load(connection.makefile("rb"))
    alive, held = os.pipe()
    if not (pid := os.fork()):
        os._exit(run(streams, client, *order))
    for descriptor in (*streams, held):
        os.close(descriptor)
    if connection in select.select([connection, alive], [], [])[0]:
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    with suppress(OSError):
        connection.send(bytes([status % 256]))
    os._exit(0)


def run(streams, client, args, cwd, env):
    os.setsid()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:1] = [cwd, *filter(None, env.get("PYTHONPATH", "").split(os.pathsep))]
    importlib.invalidate_caches()
    try:
        if args[0] == "-m":
            sys.executable, sys.argv = client, args[1:]  # So that the SDK's process is a fork too.
            runpy.run_module(args[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = args
            runpy.run_path(args[0], run_name="__main__")
    except SystemExit as stop:
        return int(stop.code or 0)
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


if __name__ == "__main__":
    serve(*sys.argv[1:])
