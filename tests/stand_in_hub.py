"""A local stand-in for the Hugging Face Hub: just the routes that `huggingface_hub` and `spaces` call for us."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass
class Repository:
    private: bool = True
    files: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    """Files that were deleted, and that earlier commits still hold."""
    settings: dict = field(default_factory=lambda: {"secrets": {}, "variables": {}})

    @property
    def commit(self):
        return hashlib.sha1(repr(list(map(hash, self.files.items()))).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body), "Content_Type": "application/json"}).items():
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
            return self.send({"url": f"{self.server.url}/{asked['type']}s/{name}"}, status)
        if path in ("/startup-report", "/schedule", "/allow", "/release"):
            return self.zero_gpu(path)
        if path == "/api/whoami-v2":
            return self.send({"name": "ada"})
        if path == "/.well-known/openid-configuration":
            return self.send({"issuer": self.server.url, "authorization_endpoint": f"{self.server.url}/authorize"})
        if path == "/api/validate-yaml":
            return self.send({})
        found = re.fullmatch(r"(?:/api)?/(?:datasets|spaces)/([^/]+/[^/]+)(?:/([\w-]+)(?:/\w+/?(.*))?)?", path)
        if not found or found[1] not in repositories:
            return self.send({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
        name, action, file = found.groups()
        return getattr(self, (action or "info").replace("-", "_"))(repositories[name], name, file, body)

    do_GET = do_HEAD = do_POST

    def zero_gpu(self, path):
        if path == "/allow":
            self.server.gpu_workers.append(int(parse_qs(urlsplit(self.path).query)["pid"][0]))
        if path == "/schedule" and not self.server.has_quota:
            return self.send({"left": 0, "wait": 3600}, 429)
        return self.send({"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "allowed"})

    def variables(self, repository, name, file, body, kind="variables"):
        if body:
            repository.settings[kind][json.loads(body)["key"]] = json.loads(body)["value"]
        self.send({key: {"value": value} for key, value in repository.settings["variables"].items()})

    def secrets(self, *arguments):
        self.variables(*arguments, kind="secrets")

    def hardware(self, repository, name, file, body):
        repository.settings["hardware"] = json.loads(body)["flavor"]
        self.send({"stage": "BUILDING"})

    def super_squash(self, repository, *_):
        repository.history.clear()
        self.send({})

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
            elif line["key"] == "deletedFile":
                repository.history.append(repository.files.pop(line["value"]["path"]))
        self.send({"commitUrl": f"{self.server.url}/datasets/{name}/commit/1", "commitOid": repository.commit})


@contextmanager
def running_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repositories, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        server.gpu_workers, server.has_quota = [], True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
