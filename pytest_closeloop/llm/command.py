"""A command as the model: the conversation goes to its input, and its output is the reply."""

from collections.abc import Callable
from dataclasses import dataclass
from subprocess import CompletedProcess

from ..core.text import tail
from ..records import Halt, Request

RunCommand = Callable[[str, str], CompletedProcess[str]]  # Takes the command and its input.
_CLOSING = "Write the assistant's next reply, and nothing else."


@dataclass(frozen=True)
class CommandModel:
    command: str
    run: RunCommand

    def complete(self, request: Request) -> str:
        try:
            ended = self.run(self.command, as_one_text(request))
        except OSError as error:
            raise Halt("endpoint_error", f"model_command cannot be started: {error}") from None
        if ended.returncode or not ended.stdout.strip():
            said = tail(" ".join((ended.stderr.strip() or ended.stdout).split()), 600)
            what = f"ended with status {ended.returncode}" if ended.returncode else "gave no reply"
            raise Halt("endpoint_error", f"model_command {what}{f': {said}' if said else '.'}")
        return ended.stdout


def as_one_text(request: Request) -> str:
    if len(request.messages) == 1:
        return request.messages[0].content
    turns = (f"[{message.role}]\n{message.content}" for message in request.messages)
    return "\n\n".join([*turns, _CLOSING])
