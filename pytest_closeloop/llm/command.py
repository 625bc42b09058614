"""Uses a command as the model: the conversation is its input, and its output is the reply."""

from collections.abc import Callable
from dataclasses import dataclass
from subprocess import CompletedProcess

from ..core.text import tail
from ..records import Halt, Request

RunCommand = Callable[[str, str], CompletedProcess[str]]  # Takes the command and its input.
_FINAL_INSTRUCTION = "Write the assistant's next reply, and nothing else."


@dataclass(frozen=True)
class CommandModel:
    """A CommandModel answers each request by running the user's `model_command` once."""

    command: str
    run: RunCommand

    def complete(self, request: Request) -> str:
        """Return the command's output, or raise Halt if it fails or prints nothing."""
        try:
            ended = self.run(self.command, _as_transcript(request))
        except OSError as error:
            raise Halt("endpoint_error", f"model_command cannot be started: {error}") from None
        if ended.returncode or not ended.stdout.strip():
            error_text = tail(" ".join((ended.stderr.strip() or ended.stdout).split()), 600)
            problem = (
                f"ended with status {ended.returncode}" if ended.returncode else "gave no reply"
            )
            raise Halt(
                "endpoint_error",
                f"model_command {problem}{f': {error_text}' if error_text else '.'}",
            )
        return ended.stdout


def _as_transcript(request: Request) -> str:
    """Return the conversation as one text, with each role marked. A lone message is sent bare."""
    if len(request.messages) == 1:
        return request.messages[0].content
    turns = (f"[{message.role}]\n{message.content}" for message in request.messages)
    return "\n\n".join([*turns, _FINAL_INSTRUCTION])
