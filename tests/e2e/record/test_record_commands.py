"""log, sessions, verify, export and prune, and what they do with a bad database."""

import csv
import http.server
import io
import json
import os
import re
import shutil
import socket
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from harness import AGENTTRACE, Box, program, wait_for

AWKWARD = ['a"b,c', "<i>*x*", "new\nline", "\x1b[2Jesc", "=1+1", os.fsdecode(b"bad\xff"), "\u202eturn"]


@pytest.fixture(scope="module")
def recorded():
    """One finished session that tests only read."""
    box = Box()
    script = 'mkdir d; touch d/a.txt -- "$@"; mv d/a.txt b.txt; ln -s =1+1 link; cat ~/.ssh/id'
    box.summary = box.run("sh", "-c", script, "sh", *AWKWARD, flags=["--label", "team=red"]).stderr
    return box


@pytest.fixture
def copy(recorded, box):
    return Path(shutil.copy(recorded.database(), box.outside / "copy.db"))


def execute(database, sql):
    with closing(sqlite3.connect(database)) as db:
        db.executescript(sql)


def logged(box, *args):
    done = box.cli("log", "--format", "jsonl", *args)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def start_waiting(box, then=":"):
    """A live session that goes on when its stdin gets a line."""
    run = box.spawn(AGENTTRACE, "run", "--", "sh", "-c", f": > up; read line; {then}", stdin=-1)
    wait_for((box.work / "up").exists)
    return run


def sessions(box, *args):
    return json.loads(box.cli("sessions", "--format", "json", *args).stdout)


@pytest.mark.parametrize(
    "args, expected",
    [
        (["--denied"], ["read id"]),
        (["--kind", "command", "--target", "m*"], ["exec mkdir", "exec mv"]),
        (["--target", "*.txt", "--program", "mv"], ["rename a.txt"]),
        (["--target", "b.txt"], ["rename a.txt"]),
        (["--target", "d/*", "--program", "/**/touch"], ["create a.txt", "chmod a.txt"]),
        (["--target", "~/.ssh/**"], ["read id"]),
        (["--kind", "network", "--kind", "signal"], []),
    ],
)
def test_log_filters(recorded, args, expected):
    assert [f"{e['operation']} {Path(e['target']).name}" for e in logged(recorded, *args)] == expected


def test_log_keeps_awkward_names_as_text(recorded):
    count = len(recorded.events())
    outputs = {name: recorded.cli("log", "--format", name).stdout for name in ("text", "jsonl", "csv")}
    for name, output in outputs.items():
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e\udc80-\udcff]", output)
        assert output.count("\n") == count + (name == "csv")
    names = {Path(event["target"]).name for event in logged(recorded)}
    assert {name.replace("\udcff", "\\xff") for name in AWKWARD} <= names
    rows = list(csv.DictReader(io.StringIO(outputs["csv"])))
    assert list(rows[0]) == list(recorded.events()[0])
    assert [row["detail"] for row in rows if row["operation"] == "symlink"] == ["'=1+1"]
    assert str(recorded.work / AWKWARD[0]) in [row["target"] for row in rows]


def test_log_reports_a_bad_glob_and_a_failed_write(recorded):
    done = recorded.cli("log", "--target", "[a")
    assert done.returncode == 64 and "--target" in done.stderr
    with open("/dev/full", "w") as full:
        done = recorded.cli("log", stdout=full)
    assert done.returncode == 74 and "No space left" in done.stderr


@pytest.mark.parametrize("killed", [False, True])
def test_log_follows_a_live_session_to_its_end(box, killed):
    run = start_waiting(box, then="touch later")
    follower = box.spawn(AGENTTRACE, "log", "--follow", "--format", "jsonl")
    events = [json.loads(follower.stdout.readline())]
    if killed:
        run.kill()
    run.communicate("\n")
    events += [json.loads(line) for line in follower.stdout]
    assert follower.wait() == 0 and ("interrupted" in follower.stderr.read()) == killed
    assert [event["seq"] for event in events] == [event["seq"] for event in logged(box)]
    assert any(event["target"].endswith("/later") for event in events) != killed


def test_log_says_what_was_not_recorded(box):
    box.sh("cat ~/.ssh/id", flags=box.policy({"extends": "coding-agent", "audit": {"log_allowed": False}}))
    done = box.cli("log")
    assert "log_allowed" in done.stderr and len(done.stdout.splitlines()) == 1


def test_sessions_marks_live_killed_and_unreadable_ones(box):
    assert sessions(box) == [] and box.cli("log").returncode == 65
    box.run("true")
    box.database().write_text("spoiled")
    box.sh("exit 4 # \x1b[2J", flags=["--label", "a=b"])
    run = start_waiting(box)
    assert [(row["state"], row.get("exit_status")) for row in sessions(box)] == [
        ("live", None),
        ("exited", 4),
        ("unreadable", None),
    ]
    assert [row["labels"] for row in sessions(box, "--label", "a=b")] == [{"a": "b"}]
    text = box.cli("sessions").stdout
    assert " live " in text.splitlines()[1] and "\x1b" not in text
    run.kill()
    run.wait()
    assert sessions(box)[0]["state"] == "interrupted" and sessions(box, "--live") == []


def test_a_session_whose_db_path_was_reused_is_not_confused_with_the_new_one(box):
    database = box.outside / "a.db"
    box.run("true", flags=["--db", database])
    database.unlink()
    box.run("false", flags=["--db", database])
    new, old = sessions(box)
    assert (new["command"], old["state"]) == (["false"], "unreadable")
    assert box.cli("log", old["id"]).returncode == 65 and logged(box, new["id"]) == logged(box, database)


def test_a_session_whose_db_was_moved_is_still_the_last(box):
    box.run("touch", "older")
    box.run("touch", "newer", flags=["--db", box.outside / "a.db"])
    (box.outside / "a.db").rename(box.outside / "b.db")
    report = box.cli("report")
    assert report.returncode == 65 and "is gone from" in report.stderr
    assert box.cli("report", box.outside / "b.db").returncode == 0
    assert box.cli("undo").returncode == 0 and [path.name for path in box.work.iterdir()] == ["older"]


def test_verify_knows_the_digest_of_the_summary(recorded):
    [digest] = re.findall(r"\b[0-9a-f]{64}\b", recorded.summary)
    assert recorded.cli("verify", "--expect", digest).returncode == 0
    for wrong in ("0" * 64, digest[:8]):
        done = recorded.cli("verify", "--expect", wrong)
        assert done.returncode == 1 and digest in done.stderr


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE calls SET errno = 0 WHERE errno = 13",
        "UPDATE calls SET time_ns = time_ns + 0.5 WHERE id = 2",
        "UPDATE calls SET refusing = 0",
        "DELETE FROM calls WHERE id = 3",
        "DELETE FROM calls WHERE id = (SELECT max(id) FROM calls)",
        "UPDATE calls SET id = -id WHERE id IN (2, 3); UPDATE calls SET id = 5 + id WHERE id < 0",
        "INSERT INTO calls SELECT NULL, time_ns, process, pid, errno, target, shape, 0, 0 FROM calls LIMIT 1",
        "UPDATE strings SET text = 'innocent' WHERE text = 'id'",
        "UPDATE shapes SET decision = 0",
        "UPDATE facts SET value = '[]' WHERE name = 'labels'",
        "UPDATE images SET pid = 1",
        "DELETE FROM exits",
        "INSERT INTO remarks VALUES (NULL, 1, 64, 13, NULL)",
        "UPDATE chain SET denials = 0",
        "DELETE FROM chain",
        "DROP VIEW events; CREATE VIEW events AS SELECT 1",
    ],
)
def test_verify_finds_every_change(box, copy, sql):
    assert box.cli("verify", copy).returncode == 0
    execute(copy, sql)
    done = box.cli("verify", copy)
    assert done.returncode == 1 and "fails verification" in done.stderr and done.stdout == ""
    assert box.cli("log", copy).returncode in (0, 65)


def test_verify_finds_links_cut_from_the_end(box):
    box.run(program("many_events"), 10000)
    cut = "DELETE FROM chain WHERE id > 1;"
    for table in ("facts", "strings", "shapes", "calls", "remarks", "images", "exits"):
        cut += f"DELETE FROM {table} WHERE id > (SELECT {table} FROM chain);"
    execute(box.database(), cut)
    done = box.cli("verify")
    assert done.returncode == 1 and "no end" in done.stderr


def make_foreign(path):
    path.unlink()
    execute(path, "CREATE TABLE events(seq)")


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i AS id FROM n"
SPOILERS = {
    "truncated: ": lambda path: os.truncate(path, path.stat().st_size // 2),
    "is truncated": lambda path: os.truncate(path, path.stat().st_size - 1),
    "only 50 bytes": lambda path: os.truncate(path, 50),
    "empty": lambda path: os.truncate(path, 0),
    "no SQLite database": lambda path: path.write_text("hello\n" * 1000),
    "foreign": make_foreign,
    "newer format 99": lambda path: execute(path, "PRAGMA user_version = 99"),
    "`calls`": lambda path: execute(path, f"DROP TABLE calls; CREATE VIEW calls AS {ENDLESS}"),
    "no regular file": lambda path: (path.unlink(), os.mkfifo(path)),
    "No such file": lambda path: path.unlink(),
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_database_is_exit_65_with_the_cause(box, copy, cause):
    SPOILERS[cause](copy)
    for command in (["log"], ["verify"], ["report"], ["export", "-o", "out.db"]):
        done = box.cli(*command, copy)
        assert (
            (done.returncode, done.stdout) == (65, "") and cause in done.stderr and str(copy) in done.stderr
        )
    assert list(box.work.iterdir()) == []


@pytest.mark.parametrize(
    "sql", ["UPDATE shapes SET kind = 99", "UPDATE strings SET prefix = id", "UPDATE calls SET target = -1"]
)
def test_nonsense_in_a_row_is_exit_65(box, copy, sql):
    execute(copy, sql)
    done = box.cli("log", copy)
    assert done.returncode == 65 and "damaged" in done.stderr


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_read_only_database_opens(recorded, box, copy, mode):
    execute(copy, f"PRAGMA journal_mode = {mode}")
    before = copy.read_bytes()
    copy.chmod(0o444)
    copy.parent.chmod(0o555)
    assert logged(box, copy) == logged(recorded)
    assert box.cli("verify", copy).returncode == 0 and copy.read_bytes() == before


def test_export_writes_one_file_and_never_overwrites(recorded, box):
    out = box.work / "a ?#%41.db"
    assert recorded.cli("export", "-o", out).returncode == 0
    assert box.cli("verify", out.name).stdout == recorded.cli("verify").stdout != ""
    assert (
        box.query("SELECT * FROM events", database=shutil.copy(out, box.outside / "b")) == recorded.events()
    )
    out.write_text("mine")
    done = recorded.cli("export", "-o", out)
    assert done.returncode == 74 and "exists" in done.stderr and out.read_text() == "mine"
    limited = recorded.native("prlimit", "--fsize=8192", AGENTTRACE, "export", "-o", box.work / "big.db")
    assert limited.returncode == 74 and list(box.work.iterdir()) == [out]
    assert recorded.cli("export").returncode == recorded.cli("export", "--otlp", "file:///x").returncode == 64


class Collector(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((time.monotonic(), self.path, self.headers, body["resourceLogs"][0]))
        status, headers, answer = self.server.answers.pop(0) if self.server.answers else (200, {}, {})
        if status is None:
            return
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def collector():
    with http.server.HTTPServer(("127.0.0.1", 0), Collector) as server:
        server.requests, server.answers = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def attributes(item):
    return {pair["key"]: next(iter(pair["value"].values())) for pair in item["attributes"]}


def test_otlp_sends_each_event_as_a_log_record(recorded, collector):
    env = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20abc, x-team=red"}
    assert recorded.cli("export", "--otlp", collector.url, env=env).returncode == 0
    [(_, path, headers, logs)] = collector.requests
    assert (path, headers["Content-Type"]) == ("/v1/logs", "application/json")
    assert (headers["Authorization"], headers["x-team"]) == ("Bearer abc", "red")
    assert attributes(logs["resource"])["agenttrace.label.team"] == "red"
    records = logs["scopeLogs"][0]["logRecords"]
    assert [int(record["timeUnixNano"]) for record in records] == [e["time_ns"] for e in recorded.events()]
    [warning] = [record for record in records if record["severityText"] == "WARN"]
    assert attributes(warning)["agenttrace.target"] == str(recorded.key)


def test_otlp_splits_a_long_session(box, collector):
    box.run(program("many_events"), 3000)
    assert box.cli("export", "--otlp", collector.url + "/own/path").returncode == 0
    assert len(collector.requests) > 1 and collector.requests[0][1] == "/own/path"
    records = [
        record for request in collector.requests for record in request[3]["scopeLogs"][0]["logRecords"]
    ]
    assert [int(attributes(record)["agenttrace.seq"]) for record in records] == [
        e["seq"] for e in box.events()
    ]


def test_otlp_retries_and_obeys_retry_after(recorded, collector):
    collector.answers = [(429, {"Retry-After": "1"}, {}), (None, {}, {})]
    assert recorded.cli("export", "--otlp", collector.url, "--retry-for", "5m").returncode == 0
    first, second, third = collector.requests
    assert second[0] - first[0] >= 1 and first[3] == second[3] == third[3]


@pytest.mark.parametrize(
    "answer, said",
    [
        ((400, {}, {"message": "bad"}), "HTTP 400"),
        ((500, {}, {}), "HTTP 500"),
        ((503, {"Retry-After": "3600"}, {}), "HTTP 503"),
        ((200, {}, {"partialSuccess": {"rejectedLogRecords": "2", "errorMessage": "old"}}), "rejected 2"),
    ],
)
def test_otlp_does_not_retry_a_final_answer(recorded, collector, answer, said):
    collector.answers = [answer]
    done = recorded.cli("export", "--otlp", collector.url)
    assert done.returncode == 74 and said in done.stderr and len(collector.requests) == 1


def test_otlp_gives_up_without_showing_the_password(recorded):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        done = recorded.cli("export", "--otlp", url, "--retry-for", "10ms")
    assert done.returncode == 74 and "0 of" in done.stderr and "hunter2" not in done.stderr


def test_libcurl_is_not_loaded_for_a_run(box):
    libraries = box.native("ldd", AGENTTRACE).stdout
    assert "libsqlite3" in libraries and "libcurl" not in libraries


def test_prune_spares_live_sessions_and_files_of_the_users_own(box):
    box.run("true", flags=box.policy({"extends": "coding-agent", "audit": {"retention_days": 7}}))
    assert box.query("SELECT value FROM facts WHERE name = 'retention_days'") == [{"value": 7}]
    box.run("true", flags=["--db", box.outside / "mine.db"])
    start_waiting(box)
    assert box.cli("prune").returncode == 0
    assert box.cli("prune", "--older-than", "1h").returncode == 0
    assert box.cli("prune", "--older-than", "30").returncode == 64
    assert box.cli("prune", "--max-size", "500").returncode == 64
    assert "would remove 2 sessions" in box.cli("prune", "--max-size", "1K", "--dry-run").stdout
    assert len(sessions(box)) == 3
    assert "removed 2 sessions" in box.cli("prune", "--older-than", "0").stdout
    assert [row["state"] for row in sessions(box)] == ["live"] and len(list(box.sessions.iterdir())) == 1
    assert box.cli("verify", box.outside / "mine.db").returncode == 0
