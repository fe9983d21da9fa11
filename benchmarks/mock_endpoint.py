"""An OpenAI-compatible server on loopback, whose replies come from a function of the prompt."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class MockEndpoint(ThreadingHTTPServer):
    """`answer` returns the reply's text, a dictionary of a choice's fields, or (status, body)."""

    request_queue_size = 64

    def __init__(self, answer: Callable[[str], Any]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.url = answer, f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[dict[str, Any]] = []  # each body, with its `headers`
        self.closing = threading.Event()  # an answer that hangs waits for this
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def prompts(self) -> list[str]:
        return [request["messages"][0]["content"] for request in self.requests]

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: MockEndpoint

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({**request, "headers": dict(self.headers)})
        prompt = request["messages"][0]["content"] if "messages" in request else request["text"]
        answer = self.server.answer(prompt)
        status, body = answer if isinstance(answer, tuple) else (200, _completion(prompt, answer))
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        with suppress(ConnectionError):  # the client has given up
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Retry-After-Ms", "10")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def _completion(prompt: str, answer: str | dict[str, Any]) -> dict[str, Any]:
    choice = {"message": {"content": answer}} if isinstance(answer, str) else answer
    usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": 3}
    return {"choices": [{"finish_reason": "stop", **choice}], "usage": usage}
