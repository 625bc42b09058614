"""A scripted model on loopback that speaks the protocols of Claude Code, Codex and Gemini CLI."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Shell:
    """A step that runs a command. Any other step is a text to say."""

    command: str


class AgentServer:
    """Takes each step in turn, and then says "Done". `requests` holds the bodies as text."""

    def __init__(self, steps, tool_name):
        self.steps, self.requests, self._tool_name = list(steps), [], tool_name
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
                self._send(*outer.answer(self.path, body))

            def do_GET(self):
                self._send("application/json", '{"data": [], "models": []}')

            def _send(self, kind, text):
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, body):
        if "ount" in path:  # Claude Code and Gemini CLI ask for a count of tokens.
            return "application/json", '{"input_tokens": 1, "totalTokens": 1}'
        # A tool also asks side questions, such as for a title. Those offer no shell.
        is_main = self._tool_name is None or f'"{self._tool_name}"' in body
        self.requests += [body] * is_main
        step = self.steps.pop(0) if is_main and self.steps else "Done."
        number = len(self.requests)
        if "/messages" in path:
            events = _for_claude(step, number)
        elif "/responses" in path:
            events = _for_codex(step, number)
        elif "stream" in path:
            return "text/event-stream", f"data: {json.dumps(_for_gemini(step))}\n\n"
        else:
            return "application/json", json.dumps(_for_gemini(step))
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return "text/event-stream", text


def _for_claude(step, number):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    block, delta, stop = (
        {"type": "text", "text": ""},
        {"type": "text_delta", "text": step},
        "end_turn",
    )
    if isinstance(step, Shell):
        block, stop = (
            {"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {}},
            "tool_use",
        )
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": step.command})}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _for_codex(step, number):
    if isinstance(step, Shell):
        code = (
            f"text(await tools.exec_command({json.dumps({'cmd': step.command, 'login': False})}))"
        )
        item = {
            "type": "custom_tool_call",
            "call_id": f"call_{number}",
            "name": "exec",
            "input": code,
        }
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": step}],
        }
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def _for_gemini(step):
    part = {"text": step}
    if isinstance(step, Shell):
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": step.command}}}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
