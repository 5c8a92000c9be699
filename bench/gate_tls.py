#!/usr/bin/python3
"""Measures what ending TLS at the gate adds to a connection and to a streamed event, on loopback.

    bench/gate_tls.py build/agenttrace

One client in one session takes turns between two names of one server. The first is carried as a plain tunnel,
and the second has a secret, so TLS is ended and replies are scrubbed.
"""

import json
import os
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

CONNECTIONS = 400
EVENTS = 3000
HOSTS = ("tunnel.test", "ended.test")
EVENT = b'data: {"type": "content_block_delta", "delta": {"text": "a few words"}}\n\n'


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def answer(context: ssl.SSLContext, raw: socket.socket) -> None:
    """Starts an endless reply, and sends one event for each chunk of the request's body."""
    raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        with context.wrap_socket(raw, server_side=True) as line:
            line.recv(4096)
            line.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            while line.recv(4096):
                line.sendall(chunk(EVENT))
    except OSError:
        pass


def serve(listener: socket.socket, certificate: Path) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    while True:
        threading.Thread(target=answer, args=(context, listener.accept()[0]), daemon=True).start()


def connect(context: ssl.SSLContext, host: str, port: str) -> ssl.SSLSocket:
    """Returns when the head of the reply has come."""
    raw = socket.socket()
    raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    raw.connect(("127.0.0.1", int(os.environ["AGENTTRACE_GATE"].split(":")[1])))
    raw.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
    raw.recv(4096)
    line = context.wrap_socket(raw, server_hostname=host)
    fields = f"Host: {host}\r\nAuthorization: Bearer {os.environ['KEY']}\r\nTransfer-Encoding: chunked"
    line.sendall(f"POST / HTTP/1.1\r\n{fields}\r\n\r\n".encode())
    assert line.recv(4096).startswith(b"HTTP/1.1 200")
    return line


def show(what: str, times: dict[str, list[float]]) -> None:
    tunnel, ended = (statistics.median(times[host]) * 1000 for host in HOSTS)
    print(f"{what}: {tunnel:.3f} ms in a tunnel, {ended:.3f} ms with TLS ended ({ended - tunnel:+.3f} ms)")


def measure(port: str) -> None:
    context = ssl.create_default_context()
    times: dict[str, list[float]] = {host: [] for host in HOSTS}
    for host in HOSTS * CONNECTIONS:
        start = time.perf_counter()
        with connect(context, host, port):
            times[host].append(time.perf_counter() - start)
    show("connect, handshake and first reply", times)

    lines = {host: connect(context, host, port) for host in HOSTS}
    times = {host: [] for host in HOSTS}
    for host in HOSTS * EVENTS:
        start = time.perf_counter()
        lines[host].sendall(chunk(b"next"))
        assert EVENT in lines[host].recv(4096)
        times[host].append(time.perf_counter() - start)
    show("an event, there and back", times)


def main(agenttrace: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as listener:
        certificate, overlay = Path(scratch, "server.crt"), Path(scratch, "names.yaml")
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout -"
        )
        names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)
        certificate.write_bytes(
            subprocess.check_output([*request.split(), "-addext", names], stderr=subprocess.DEVNULL)
        )
        redirect = {"name": "names", "match": r".*\.test", "resolve_to": "127.0.0.1"}
        overlay.write_text(json.dumps({"version": 1, "name": "names", "dns_redirects": [redirect]}))
        threading.Thread(target=serve, args=(listener, certificate), daemon=True).start()

        port = str(listener.getsockname()[1])
        env = {"HOME": f"{scratch}/home", "SSL_CERT_FILE": str(certificate), "KEY": "sk-" + "a1B2" * 12}
        options = ["-q", "--overlay", str(overlay), "--secret", f"KEY@{HOSTS[1]}:{port}"]
        subprocess.run(
            [agenttrace, "run", *options, "--", sys.executable, __file__, "--client", port],
            env=env,
            check=True,
        )


if __name__ == "__main__":
    measure(sys.argv[2]) if sys.argv[1] == "--client" else main(sys.argv[1])
