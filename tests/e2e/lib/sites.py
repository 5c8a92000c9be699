"""A web site that notes every request whole, and a proxy that really connects, for the tests that end TLS."""

import base64
import gzip
import os
import select
import shutil
import socket
import socketserver
import subprocess
import threading
from dataclasses import dataclass
from email.message import Message
from pathlib import Path

import pytest
from servers import ADDRESS, Pages, Web, make_certificate, overlay

REAL = "ghp_R3alT0kenThatTheSessionMustNeverSee9"


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Api(Pages):
    """Files, a git server below /git, and a few routes that give back the credentials that they got."""

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, status, body=b"", **fields):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **fields}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def handle_any(self):
        body = self.read_body()
        self.server.seen.append(Request(self.command, self.path, self.headers, body))
        if self.server.demands and self.headers["Authorization"] != self.server.demands:
            return self.reply(401, WWW_Authenticate='Basic realm="test"')
        route = getattr(self, "route_" + self.path.split("?")[0].split("/")[1], None)
        if route:
            return route(body, (self.headers["Authorization"] or "").encode())
        if os.path.exists(self.translate_path(self.path)) and self.path != "/":
            return super(Pages, self).do_GET()
        self.reply(200, b"ok\n")

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def route_echo(self, _, credentials):
        text = b"%s %s\n" % (credentials, base64.b64encode(credentials))
        if "gzip" in (self.headers["Accept-Encoding"] or "") or "unasked" in self.path:
            return self.reply(200, gzip.compress(text), Content_Encoding="gzip")
        self.reply(200, text, X_Echo=credentials.decode())

    def route_stream(self, _, credentials):
        """Sends nothing after its first event until the test has seen that; then the key, in two chunks."""
        self.reply(200, Transfer_Encoding="chunked", **{"Content-Length": None})
        for piece in b"data: first\n\n", None, b"data: " + credentials[:20], credentials[20:] + b"\n\n", b"":
            if piece is None:
                self.server.go_on.wait(60)
            else:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def route_socket(self, _, credentials):
        self.reply(101, Upgrade="websocket", Connection="Upgrade", **{"Content-Length": None})
        self.wfile.write(credentials + b"\n")
        self.close_connection = True
        for line in self.rfile:
            self.server.lines.append(line)
            self.wfile.write(line)

    def route_git(self, body, _):
        path, _, query = self.path.removeprefix("/git").partition("?")
        env = {"PATH": "/usr/bin:/bin", "GIT_PROJECT_ROOT": self.server.root, "GIT_HTTP_EXPORT_ALL": "1"}
        env.update(PATH_INFO=path, QUERY_STRING=query, REQUEST_METHOD=self.command, REMOTE_USER="test")
        env.update(CONTENT_TYPE=self.headers["Content-Type"] or "")
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        self.reply(200, content, **dict(line.split(": ") for line in head.decode().split("\r\n")))


class Site(Web):
    def __init__(self, root, certificate=None, address=ADDRESS):
        super().__init__(root, certificate, address)
        self.RequestHandlerClass = Api
        self.scheme = "https" if certificate else "http"
        self.demands, self.lines, self.go_on = None, [], threading.Event()

    def url(self, path="/", host="api.test"):
        return f"{self.scheme}://{host}:{self.port}{path}"

    def credentials(self):
        return [request.headers["Authorization"] for request in self.seen]


class Tunnels(socketserver.StreamRequestHandler):
    def handle(self):
        target = self.rfile.readline().split()[1].decode()
        self.server.seen.append(target)
        while self.rfile.readline().strip():
            pass
        with socket.create_connection((ADDRESS, int(target.split(":")[1]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.request: far, far: self.request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 20):
                other[ready].sendall(data)


class Proxy(Web):
    """Takes CONNECT, and leads every name to ADDRESS."""

    def __init__(self, certificate=None):
        super().__init__("/", certificate)
        self.RequestHandlerClass = Tunnels


@pytest.fixture
def certificate(box):
    """The servers' key. The user trusts it through SSL_CERT_FILE."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    box.env["SSL_CERT_FILE"] = str(
        make_certificate(box.root / "test.crt", "api.test", "other.test", "proxy.test")
    )
    return Path(box.env["SSL_CERT_FILE"])


@pytest.fixture
def site(box, certificate):
    with Site(box.outside, certificate) as server:
        yield server


@pytest.fixture
def plain(box):
    with Site(box.outside) as server:
        yield server


def bind(box, server, host="api.test", **sections):
    """Flags that bind $TOKEN to the server."""
    box.env["TOKEN"] = REAL
    return [*overlay(box, **sections), "--secret", f"TOKEN@{host}:{server.port}"]


def make_remote(box, site):
    """Makes the workspace a repository with one commit, whose origin is an empty one at the site."""
    script = f"""git init -q --bare -b main {box.outside}/repo.git; git init -q -b main
        git commit -q --allow-empty -m one; git remote add origin {site.url('/git/repo.git')}"""
    box.native("sh", "-ec", script, check=True)
    return lambda: box.native("git", "-C", box.outside / "repo.git", "log", "--format=%s").stdout.split()


def stored_bytes(box):
    """All that agenttrace has kept of its sessions."""
    return b"".join(path.read_bytes() for path in box.sessions.rglob("*") if path.is_file())
