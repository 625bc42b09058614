"""The user's linter, type checker or build, run in the scratch copy."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence

from ..clock import Clock
from ..events import Emit, Working
from ..patches import Patch
from ..plain import clip
from ..runs.processes import hang_up, has_ended, log_tail
from ..runs.runner import Runner
from ..settings import search_path
from ..tree import Tree


class Checks:
    def __init__(
        self,
        stages: Sequence[Sequence[str]],
        runner: Runner,
        clock: Clock,
        emit: Emit,
    ) -> None:
        self._stages = stages
        self._scratch = runner.scratch
        self._env = runner.env | {"PATH": search_path(runner.env), "NO_COLOR": "1"}
        self._supervisor = runner.supervisor
        self._clock = clock
        self._emit = emit
        self._before: dict[tuple[str, str], str | None] = {}

    def run(self, base: Tree, patch: Patch) -> tuple[str, list[str]]:
        """The errors of the first stage that newly fails, and what vouches for the patch."""
        evidence = []
        for commands in self._stages:
            outputs = self._side_by_side(commands, base.after(patch))
            failing = {command: output for command, output in outputs.items() if output is not None}
            before = self._without_patch(list(failing), base)
            errors = [
                f"`{command}` fails:\n{clip(output, 2500)}"
                for command, output in failing.items()
                if _is_worse(before[command], output, patch)
            ]
            if errors:
                return "\n\n".join(errors), []
            evidence += [
                f"`{c}` {'failed before, and has no new error' if c in failing else 'passes'}"
                for c in commands
            ]
        return "", evidence

    def _without_patch(self, commands: list[str], base: Tree) -> dict[str, str | None]:
        version = base.patch().fingerprint if commands else ""
        if unknown := [command for command in commands if (version, command) not in self._before]:
            outputs = self._side_by_side(unknown, base)
            self._before |= {(version, command): output for command, output in outputs.items()}
        return {command: self._before[version, command] for command in commands}

    def _side_by_side(self, commands: Sequence[str], tree: Tree) -> dict[str, str | None]:
        """Each command's output if it fails, else None."""
        self._scratch.hold(tree.changed)
        self._emit(Working(f"checks: {', '.join(commands)}"))
        root, outputs = self._scratch.root, {}
        logs = [root.parents[1] / f"check-{number}" for number in range(len(commands))]
        processes = [
            self._supervisor.start(shlex.split(command), root, self._env, log)
            for command, log in zip(commands, logs, strict=True)
        ]
        for command, process, log in zip(commands, processes, logs, strict=True):
            hang_up(process)
            while not has_ended(process, min(1, self._clock.left())):
                pass
            self._supervisor.end(process)
            output = log_tail(log, 1_000_000).replace(f"{root}{os.sep}", "").strip()
            outputs[command] = output if process.returncode else None
        self._scratch.restore()
        return outputs


def _is_worse(before: str | None, after: str, patch: Patch) -> bool:
    """Of a check that already failed: whether it has more to say about a changed file."""
    if before is None:
        return True

    def complaints(output: str) -> Counter[str]:
        lines = [s for s in output.split("\n") if any(c.path in s for c in patch.changes)]
        return Counter(re.sub(r"[\d\s]+", " ", line) for line in lines)

    return bool(complaints(after) - complaints(before))
