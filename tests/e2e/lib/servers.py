"""Servers on loopback that stand outside the session, for the network tests."""

import json
import socket
import socketserver
import ssl
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

# Loopback, but not in the session's NO_PROXY.
ADDRESS = "127.0.0.2"


class Served:
    """Runs a socketserver in the background, as a context manager."""

    def __enter__(self):
        self.port = self.server_address[1]
        self.seen = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients that hang up are part of the tests."""


class Pages(SimpleHTTPRequestHandler):
    """Serves files, and as an upstream proxy answers every absolute URL itself."""

    protocol_version = "HTTP/1.1"

    def __init__(self, request, address, server):
        super().__init__(request, address, server, directory=server.root)

    def log_message(self, *_):
        pass

    def note(self):
        self.server.seen.append((self.command, self.path, self.headers.get("Proxy-Authorization")))

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.note()
        return super().do_GET() if self.path.startswith("/") else self.answer(b"from upstream\n")

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def do_CONNECT(self):
        """The tunnel ends here too: what the client sends next is read as one more request."""
        self.note()
        self.send_response(200)
        self.end_headers()


class Web(Served, ThreadingHTTPServer):
    def __init__(self, root, certificate=None, address=ADDRESS):
        socketserver.TCPServer.__init__(self, (address, 0), Pages)
        self.root = str(root)
        self.context = None
        if certificate:
            self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.context.load_cert_chain(certificate)

    def server_bind(self):
        """Without HTTPServer's reverse look-up of the address."""
        socketserver.TCPServer.server_bind(self)

    def finish_request(self, request, client_address):
        if self.context:
            request = self.context.wrap_socket(request, server_side=True)
        super().finish_request(request, client_address)


class Ssh(Served, socketserver.ThreadingTCPServer):
    """Accepts any public key, and answers every command with a repository's git-upload-pack."""

    daemon_threads = True

    def __init__(self, paramiko, repository):
        super().__init__((ADDRESS, 0), None)
        self.paramiko, self.repository = paramiko, repository
        self.key = paramiko.ECDSAKey.generate()

    def finish_request(self, request, client_address):
        paramiko, asked = self.paramiko, threading.Event()

        class Login(paramiko.ServerInterface):
            def get_allowed_auths(self, user):
                return "publickey"

            def check_auth_publickey(self, user, key):
                return paramiko.AUTH_SUCCESSFUL

            def check_channel_request(self, kind, number):
                return paramiko.OPEN_SUCCEEDED

            def check_channel_exec_request(self, channel, command):
                asked.set()
                return True

        with paramiko.Transport(request) as transport:
            transport.add_server_key(self.key)
            transport.start_server(server=Login())
            channel = transport.accept()
            if channel and asked.wait(60):
                self.upload_pack(channel)
                transport.join()

    def upload_pack(self, channel):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(["git", "upload-pack", self.repository], **pipes) as git:

            def feed():
                while data := channel.recv(65536):
                    git.stdin.write(data)
                git.stdin.close()

            threading.Thread(target=feed, daemon=True).start()
            while data := git.stdout.read(65536):
                channel.sendall(data)
            channel.send_exit_status(git.wait())
        channel.close()


def make_certificate(path, *names):
    """Writes a key and a self-signed certificate for these names into one file."""
    alternatives = ",".join(f"DNS:{name}" for name in names)
    request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    details = ["-subj", "/CN=test", "-addext", f"subjectAltName={alternatives}", "-keyout", "-", "-out", "-"]
    path.write_bytes(subprocess.run(request + details, check=True, capture_output=True).stdout)
    return path


def overlay(box, **sections):
    """Flags for a policy overlay under which every .test name leads to ADDRESS, without DNS."""
    names = [{"name": "test-names", "match": r".*\.test", "resolve_to": ADDRESS}]
    path = box.root / "network.yaml"
    path.write_text(json.dumps({"version": 1, "name": "network", "dns_redirects": names, **sections}))
    return ["--overlay", str(path)]


def bound(kind, address="127.0.0.1", port=0):
    """A socket that receives, and whose reads never wait."""
    result = socket.socket(socket.AF_INET, kind)
    result.bind((address, port))
    if kind == socket.SOCK_STREAM:
        result.listen()
    result.setblocking(False)
    return result
