"""A program that stands in for `python`, and has `warm_server` start the process."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

CLIENT = """\
#!{python} -IS
import _socket, marshal, os, sys

args = [arg for arg in sys.argv[1:] if arg not in ("-B", "-P", "-Wignore")]
if args[0] != "-m" and not args[0].endswith("sdk_process.py"):
    os.execv({python!r}, [{python!r}, *sys.argv[1:]])
server = _socket.socket(_socket.AF_UNIX)
server.connect({address!r})
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
server.sendall(marshal.dumps((args, os.getcwd(), dict(os.environ))))
os._exit(server.recv(1)[0])
"""


@contextmanager
def warm_python(folder):
    client = folder / "python"
    client.write_text(CLIENT.format(python=sys.executable, address=str(folder / "socket")))
    client.chmod(0o755)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    script, pipes = Path(__file__).with_name("warm_server.py"), {"stdin": PIPE, "stdout": PIPE}
    with Popen([sys.executable, script, folder / "socket", client], env=env, **pipes) as server:
        assert server.stdout.readline() == b"ready\n"
        yield str(client)
