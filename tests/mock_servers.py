"""Servers on loopback that stand in for the Hub, for ZeroGPU's scheduler and for a proxy."""

import hashlib
import http.client
import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit


class Server(ThreadingHTTPServer):
    """A context manager. `answer` gets each request, and `paths` lists them all."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.url, self.paths = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Request(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError, http.client.IncompleteRead):
            self.server.answer(self)

    do_HEAD = do_POST = do_GET

    def reply(self, status, body=b"", **headers):
        if not isinstance(body, bytes):
            body, headers["Content_Type"] = json.dumps(body).encode(), "application/json"
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class MockHub(Server):
    """Serves each folder in `repositories` under its id. One that is None is gated."""

    COMMIT = "c0ffee" + "0" * 34

    def __init__(self):
        super().__init__()
        self.repositories = {}

    def answer(self, request):
        path = unquote(urlsplit(request.path).path)
        route = r"/(?:api/)?(?:datasets/|models/)?([^/]+/[^/]+)(?:/([\w-]+)/[^/]+/?(.*))?"
        name, action, place = found.groups() if (found := re.fullmatch(route, path)) else [""] * 3
        if name not in self.repositories:
            return request.reply(401, X_Error_Code="RepoNotFound")
        if self.repositories[name] is None:
            return request.reply(401, X_Error_Code="GatedRepo")
        folder = Path(self.repositories[name])
        files = {p.name: p.read_bytes() for p in sorted(folder.iterdir())}
        entries = [
            {"type": "file", "path": n, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for n, data in files.items()
        ]
        if action in (None, "revision"):
            siblings = [{"rfilename": n} for n in files]
            return request.reply(200, {"id": name, "sha": self.COMMIT, "siblings": siblings})
        if action == "paths-info":
            return request.reply(200, [e for e in entries if e["path"].encode() in request.body])
        if action == "tree" and not place:
            return request.reply(200, entries)
        if action != "resolve" or place not in files:
            return request.reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=self.COMMIT)
        data = files[place]
        about = {"ETag": f'"{hashlib.sha1(data).hexdigest()}"', "X_Repo_Commit": self.COMMIT}
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            return request.reply(206, data[int(part[1]) : int(part[2]) + 1], **about)
        return request.reply(200, data, **about)


class MockScheduler(Server):
    """Lends ZeroGPU's one device to any call that fits in `quota` seconds, and `asked` has them."""

    def __init__(self):
        super().__init__()
        self.quota, self.asked = 120, []

    def answer(self, request):
        address = urlsplit(request.path)
        if address.path != "/schedule":
            return request.reply(200, {})
        self.asked.append(int(dict(parse_qsl(address.query))["durationSeconds"]))
        if self.asked[-1] > self.quota:
            return request.reply(429, {"left": self.quota, "wait": 3600})
        lent = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "token"}
        return request.reply(200, lent)


class PathProxy(Server):
    """Passes on what is under `prefix` to the loopback `port`, as nginx would. The rest is 404."""

    def __init__(self, prefix):
        super().__init__()
        self.prefix, self.port = prefix, None

    def answer(self, request):
        if not request.path.startswith(f"{self.prefix}/"):
            return request.reply(404)
        app = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {**request.headers, "X-Forwarded-Host": request.headers["Host"]}
        app.request(request.command, request.path.removeprefix(self.prefix), request.body, headers)
        with app.getresponse() as answer:
            request.send_response(answer.status)
            for name, value in answer.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    request.send_header(name, value)
            request.end_headers()
            while part := answer.read1():  # unbuffered, since results come as a stream of events
                request.wfile.write(part)
        return app.close()
