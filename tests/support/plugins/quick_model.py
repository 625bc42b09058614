"""A plugin that reaches the stand-in without the openai SDK, which takes a second to load."""

import json
import os
from http.client import HTTPConnection

from pytest_closeloop.records import Reply


class standin:  # A hook's model is named after its class.
    def complete(self, request):
        messages = [vars(message) for message in request.messages]
        body = {"model": "standin", "messages": messages, "temperature": request.temperature}
        connection = HTTPConnection("127.0.0.1", int(os.environ["STANDIN_PORT"]))
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        [choice] = json.load(connection.getresponse())["choices"]
        return Reply(choice["message"]["content"] or "", choice["finish_reason"] == "length")


def pytest_closeloop_model():
    return standin()
