"""Wraps the model that the user's `pytest_closeloop_model` hook supplies."""

from dataclasses import dataclass

from ..core.clock import Clock
from ..records import Halt, Model, Reply, Request


@dataclass(frozen=True)
class HookModel:
    """A HookModel holds the user's model to the time limit, and names the hook if it fails."""

    model: Model
    clock: Clock

    def complete(self, request: Request) -> Reply | str:
        def ask() -> object:
            try:
                return self.model.complete(request)
            except BaseException as error:
                return error

        answer = self.clock.wait_for(ask)
        if isinstance(answer, Reply | str):
            return answer
        verb = "raised" if isinstance(answer, BaseException) else "returned"
        raise Halt("endpoint_error", f"The model from pytest_closeloop_model {verb} {answer!r}.")
