"""`export` follows the variables of the OpenTelemetry exporter specification."""

import gzip
import http.server
import json
import ssl
import threading


class Collector(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        assert json.loads(body)["resourceLogs"]
        self.server.requests.append((self.path, self.headers["Content-Encoding"]))
        self.server.may_answer.wait()
        content_type, answer = self.server.answer
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *args):
        pass


def serve(box, context=None):
    server = http.server.HTTPServer(("127.0.0.1", 0), Collector)
    if context:
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.requests, server.answer, server.may_answer = [], ("application/json", b"{}"), threading.Event()
    server.may_answer.set()
    server.url = f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    box.cleanups += [server.may_answer.set, server.shutdown, server.server_close]
    box.run("true")
    return server


def export(box, *args, **variables):
    return box.cli(
        "export", *args, env={f"OTEL_EXPORTER_OTLP_{name}": str(value) for name, value in variables.items()}
    )


def test_the_endpoint_comes_from_the_option_then_the_variables(box):
    server = serve(box)
    url = server.url
    assert export(box, ENDPOINT=url).returncode == 0
    assert export(box, ENDPOINT=f"{url}/base/", LOGS_ENDPOINT="", PROTOCOL="http/protobuf").returncode == 0
    assert export(box, ENDPOINT=f"{url}/base", LOGS_ENDPOINT=url).returncode == 0
    assert export(box, "--otlp", f"{url}/?a=1", LOGS_ENDPOINT=f"{url}/other", PROTOCOL="grpc").returncode == 0
    assert export(box, "-o", box.root / "copy.db", ENDPOINT=url).returncode == 0
    for variables, said in (
        ({"ENDPOINT": url, "PROTOCOL": "grpc"}, "grpc"),
        ({"ENDPOINT": "a:1"}, "_ENDPOINT"),
    ):
        refused = export(box, **variables)
        assert refused.returncode == 64 and said in refused.stderr
    assert [path for path, _ in server.requests] == ["/v1/logs", "/base/v1/logs", "/", "/v1/logs?a=1"]


def test_only_a_collectors_answer_counts_as_delivery(box):
    server = serve(box)
    for * server.answer, status in [
        ("text/html", b"<html>Please log in</html>", 74),
        ("text/html", b"", 74),
        ("application/json", b'{"partialSuccess": {"rej', 74),
        ("application/json", b"", 0),
    ]:
        done = export(box, ENDPOINT=server.url)
        assert done.returncode == status and ("not as a collector" in done.stderr) == bool(status)
    assert len(server.requests) == 4


def test_compression(box):
    server = serve(box)
    assert export(box, ENDPOINT=server.url, COMPRESSION="GZIP").returncode == 0
    assert export(box, ENDPOINT=server.url, COMPRESSION="gzip", LOGS_COMPRESSION="none").returncode == 0
    assert "_COMPRESSION is neither" in export(box, ENDPOINT=server.url, COMPRESSION="zstd").stderr
    assert [encoding for _, encoding in server.requests] == ["gzip", None, None]


def test_the_timeout_ends_the_wait_for_a_batch(box):
    server = serve(box)
    done = export(box, ENDPOINT=server.url, TIMEOUT="1s")
    assert done.returncode == 0 and "_TIMEOUT is no number" in done.stderr
    server.may_answer.clear()
    done = export(box, ENDPOINT=server.url, TIMEOUT=100)
    assert done.returncode == 74 and "(1 try)" in done.stderr and "time" in done.stderr.lower()


def test_a_collector_that_wants_a_client_certificate(box):
    certificate, key = box.root / "certificate.pem", box.root / "key.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    box.native(*make.split(), "-out", certificate, "-keyout", key, check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    server = serve(box, context)
    trusting = {"ENDPOINT": server.url, "LOGS_CERTIFICATE": certificate}
    assert export(box, "--retry-for", "1ms", **trusting).returncode == 74 and not server.requests
    assert export(box, **trusting, CLIENT_CERTIFICATE=certificate, CLIENT_KEY=key).returncode == 0
