"""What the tests of report, why, replay and learn share."""

import json
import os
import re
import shlex
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

AWKWARD_NAMES = [
    'it\'s "quoted"',
    "<img src=x onerror=document.title='run'><!--<script>",
    "`tick` | [link](x) *bold* @user",
    "two\nlines: # - x",
    "\x1b[31mred\x1b]0;title\x07",
    "=SUM(A1)",
    os.fsdecode(b"bad\xff\xfe"),
    "\u202egnp.exe",
    "{a,b}*[x]${HOME}\\",
]


def assert_plain_text(output):
    """Valid UTF-8 that cannot drive a terminal."""
    output.encode("utf-8")
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", output)


def report(box, *words):
    result = box.cli("report", *words, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def findings(box):
    return {finding["id"]: finding["severity"] for finding in report(box)["findings"]}


def touch_all(directory, names):
    """A script that writes each of the names."""
    return "; ".join(f"echo x > {shlex.quote(f'{directory}/{name}')}" for name in names)


def require(*programs):
    for name in programs:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")


class Script(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"echo downloaded\n")

    def log_message(self, *args):
        pass


@pytest.fixture(name="port")
def script_server():
    """The port of a loopback web server outside the session, which serves a harmless shell script."""
    require("curl")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Script)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server.server_port
    server.shutdown()
    server.server_close()
