"""The process that holds the openai SDK. It answers one JSON line with another."""

import gc
import json
import os
import queue
import runpy
import sys
import threading
from typing import Any


def serve(orders: "queue.Queue[dict[str, Any]]") -> None:
    gc.disable()  # A session makes little garbage, and the SDK then loads much sooner.
    import httpx2
    import openai

    look_up = runpy.run_path(os.path.join(os.path.dirname(__file__), "prices.py"))["look_up"]
    access = orders.get()
    client = openai.OpenAI(base_url=access["url"], api_key=access["key"], max_retries=0)
    known = {name: look_up(name) for name in access["models"]}

    def answer(order: dict[str, Any]) -> dict[str, Any]:
        if "price" in order:
            return dict(known.get(order["price"]) or look_up(order["price"]))
        timeout = httpx2.Timeout(order["seconds"], connect=min(10, order["seconds"]))
        try:
            if order["body"] is None:
                response = client.get(
                    order["path"], cast_to=httpx2.Response, options={"timeout": timeout}
                )
            else:
                response = client.post(
                    order["path"],
                    cast_to=httpx2.Response,
                    body=order["body"],
                    options={"timeout": timeout},
                )
        except openai.APIStatusError as error:
            response = error.response
        except openai.OpenAIError as error:
            return {"status": 0, "text": str(error.__cause__ or error)}
        wait = response.headers.get("retry-after", "")
        return {"status": response.status_code, "text": response.text, "retry_after": wait}

    while True:
        print(json.dumps(answer(orders.get())), flush=True)


def main() -> None:
    orders: queue.Queue[dict[str, Any]] = queue.Queue()

    def listen() -> None:
        for line in sys.stdin:
            orders.put(json.loads(line))
        os._exit(0)  # The session has ended, perhaps in the middle of a request.

    threading.Thread(target=listen, daemon=True).start()
    try:
        serve(orders)
    except Exception as error:
        print(json.dumps({"broken": f"{type(error).__name__}: {error}"}), flush=True)
        os._exit(1)


if __name__ == "__main__":
    main()
