"""One model at an OpenAI-compatible endpoint: retries, and learning what it accepts."""

from time import sleep

from ..core.clock import Clock
from ..events import Emit, Working
from ..records import Halt, Reply, Request
from . import wire
from .faults import Fault, diagnose
from .sdk import Response, Sdk

_WAITS = (0.5, 1, 2, 4, 8)
_WAITS_FOR_A_CONNECTION = 2
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class Overflow(Exception):
    """The prompt does not fit the model's window."""


class Endpoint:
    def __init__(self, sdk: Sdk, model: str, api: str, clock: Clock, emit: Emit) -> None:
        self._sdk = sdk
        self._model = model
        self._api = api
        self._clock = clock
        self._emit = emit
        self._refused: set[str] = set()
        self._most_tokens = 10**9
        # Ollama and LM Studio read only the old name; OpenAI's newer models only the new one.
        is_hosted = sdk.is_openai or ".azure.com" in sdk.url
        self._limit_name = "max_completion_tokens" if is_hosted else "max_tokens"

    def complete(self, request: Request) -> Reply:
        waited = 0
        while True:
            body = self._body(request)
            path = "/responses" if self._api == "responses" else "/chat/completions"
            response = self._sdk.call(path, body, self._clock)
            if response.status == 200 and (reply := wire.reply(self._api, response.data)):
                return reply
            fault = diagnose(response, body)
            if fault.kind == "overflow":
                raise Overflow(fault.message)
            patience = len(_WAITS) if response.status else _WAITS_FOR_A_CONNECTION
            if fault.kind == "passing" and waited < patience:
                self._wait(response, _WAITS[waited], fault)
                waited += 1
            elif not self._adapt(fault, request):
                raise Halt("endpoint_error", explain(fault, response, self._sdk, self._model))

    def _body(self, request: Request) -> dict[str, object]:
        is_responses = self._api == "responses"
        limit_name = "max_output_tokens" if is_responses else self._limit_name
        optional: dict[str, object] = {
            "temperature": request.temperature,
            limit_name: min(request.max_tokens, self._most_tokens),
        }
        if is_responses or self._sdk.is_openai:
            optional["store"] = False
        accepted = {name: value for name, value in optional.items() if name not in self._refused}
        return wire.body(self._api, self._model, request.messages) | accepted

    def _adapt(self, fault: Fault, request: Request) -> bool:
        if fault.kind == "responses" and self._api == "auto":
            self._api = "responses"
        elif fault.kind == "reply size" and min(request.max_tokens, self._most_tokens) > 512:
            self._most_tokens = min(request.max_tokens, self._most_tokens) // 2
        elif fault.kind in ("parameter", "reply size"):
            self._refused.add(fault.parameter)
            self._limit_name = _OTHER_LIMIT.get(fault.parameter, self._limit_name)
        else:
            return False
        return True

    def _wait(self, response: Response, seconds: float, fault: Fault) -> None:
        if response.retry_after.replace(".", "", 1).isdecimal():
            seconds = float(response.retry_after)
            if seconds >= self._clock.left():
                raise Halt(
                    "endpoint_error",
                    f"{self._sdk.address} asks to wait {seconds:g} s, which max_seconds does "
                    f"not allow: {fault.message}",
                )
        self._emit(Working(f"waiting {seconds:g} s to ask again: {fault.message}"))
        sleep(min(seconds, self._clock.left()))


def explain(fault: Fault, response: Response, sdk: Sdk, model: str) -> str:
    where = sdk.address
    if not response.status:
        return f"Cannot reach {where}: {fault.message}. Is the server running? Check base_url."
    if fault.kind == "key" and not sdk.key:
        return f"{where} wants an API key: {fault.message} Name its variable in api_key_env."
    return {
        "key": f"{where} refused the API key in {sdk.key_variable}: {fault.message}",
        "quota": f"The account at {where} is out of quota or credit: {fault.message}",
        "model": f"{where} has no model {model!r}: {fault.message} Check model and base_url.",
    }.get(fault.kind, f"{where} answered with {fault.message} Try `closeloop doctor`.")
