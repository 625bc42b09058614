"""Runs a command on a real pseudo-terminal, and answers its questions."""

import os
import pty
import select
import subprocess
import termios
from contextlib import suppress

from .harness import OWN_FAULT


def converse(project, command, answers=(), **env):
    """`answers` pairs a text to wait for with the line to type. Returns status and output."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 80))
    outside = ("CI", "BUILD_NUMBER", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "TEAMCITY_VERSION")
    env = project.environment(
        **dict.fromkeys(outside, "") | {"COLUMNS": "80", "TERM": "xterm"} | env
    )
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, cwd=project.root, env=env, **streams) as process:
        os.close(theirs)
        output, heard, waiting = b"", 0, list(answers)
        with suppress(OSError):  # How Linux reports the end.
            while select.select([ours], [], [], 60)[0] and (more := os.read(ours, 4096)):
                output += more
                if waiting and waiting[0][0].encode() in output[heard:]:
                    heard = len(output)
                    os.write(ours, waiting.pop(0)[1].encode() + b"\n")
        os.close(ours)
    text = output.decode().replace("\r\n", "\n")
    assert not waiting and not OWN_FAULT.search(text), text
    return process.returncode, text
