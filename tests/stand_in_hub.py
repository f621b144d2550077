"""A local stand-in for the Hugging Face Hub: just the routes that `huggingface_hub` calls for us."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Repository:
    private: bool = True
    files: dict = field(default_factory=dict)

    @property
    def commit(self):
        return hashlib.sha1(repr(self.files).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path, repositories = unquote(urlsplit(self.path).path), self.server.repositories
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            status = 409 if name in repositories else 200
            repositories.setdefault(name, Repository(asked.get("private") or asked.get("visibility") == "private"))
            return self.send({"url": f"{self.server.url}/datasets/{name}"}, status)
        found = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/(\w+)/\w+/?(.*))?", path)
        if not found or found[1] not in repositories:
            return self.send({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
        name, action, file = found.groups()
        return getattr(self, action or "info")(repositories[name], name, file, body)

    do_GET = do_HEAD = do_POST

    def info(self, repository, name, *_):
        self.send({"id": name, "private": repository.private, "sha": repository.commit})

    def tree(self, repository, *_):
        self.send([{"type": "file", "path": p, "size": len(c), "oid": "0" * 40} for p, c in repository.files.items()])

    def resolve(self, repository, name, file, _):
        content = repository.files[file]
        self.send(content, ETag=hashlib.sha1(content).hexdigest(), X_Repo_Commit=repository.commit)

    def preupload(self, repository, name, file, body):
        files = json.loads(body)["files"]
        self.send({"files": [{"path": one["path"], "uploadMode": "regular", "shouldIgnore": False} for one in files]})

    def commit(self, repository, name, file, body):
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                repository.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        self.send({"commitUrl": f"{self.server.url}/datasets/{name}/commit/1", "commitOid": repository.commit})


@contextmanager
def running_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repositories, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
