"""Records of each released format open whole.

Each samples/format-N.tar.xz was written by the version that brought it, with reading `secret` denied:
finished.db holds `sh -c 'cat secret; : > made'`, and killed.db, with its WAL and its spool, a session whose
supervisor was killed just after `cat secret; : > last`.
"""

import json
import lzma
import tarfile

import pytest
from harness import SOURCE

DIGESTS = {
    1: "766aa5fec2965d45a009fc12e3e3074ad1189a638e547169c92bcca8b78276aa",
    2: "aff875af484a46dbdaa5b9edfe6c1f8d55655d569b870247715bbfe5f267c728",
}
AARCH64_DIGEST = "be669227cb10b7cf64581ff6f6a31874b2e143d94437afd76315d0120c2a982f"
SECRET = "/tmp/example/work/secret"


@pytest.fixture(name="number", params=DIGESTS)
def format_number(request):
    return request.param


@pytest.fixture(name="old")
def old_records(box, number):
    with tarfile.open(SOURCE / f"tests/e2e/record/samples/format-{number}.tar.xz") as archive:
        for member in archive:
            (box.root / member.name).write_bytes(archive.extractfile(member).read())
    return box.root


def succeeds(box, *words):
    done = box.cli(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def logged(box, database):
    return [json.loads(line) for line in succeeds(box, "log", database, "--format", "jsonl").splitlines()]


def test_a_finished_record_is_read_verified_and_exported_unchanged(box, old, number):
    database, copy = old / "finished.db", old / "copy.db"
    before = database.read_bytes()
    assert [event["target"] for event in logged(box, database) if event["decision"] == "deny"] == [SECRET]
    assert "secret" in succeeds(box, "report", database)
    assert "secret" in succeeds(box, "why", database, SECRET)
    succeeds(box, "export", database, "-o", copy)
    for path in database, copy:
        succeeds(box, "verify", path, "--expect", DIGESTS[number])
    assert database.read_bytes() == before
    assert box.query("SELECT * FROM events", database=copy) == box.query(
        "SELECT * FROM events", database=database
    )
    assert box.query("PRAGMA user_version", database=copy) == [{"user_version": number}]


def test_an_edit_is_still_found(box, old):
    database = old / "finished.db"
    database.write_bytes(database.read_bytes().replace(b"made", b"mode"))
    assert box.cli("verify", database).returncode == 1


@pytest.mark.parametrize("killed", ["after some commits", "before the first commit"])
def test_a_spool_is_recovered_in_its_own_format(box, old, number, killed):
    database = old / "killed.db"
    if killed == "before the first commit":
        database.write_bytes(b"")
        (old / "killed.db-wal").unlink()
    events = [(event["target"], event["decision"]) for event in logged(box, database)]
    assert (SECRET, "deny") in events and ("/tmp/example/work/last", "allow") in events
    succeeds(box, "verify", database)
    assert not (old / "killed.db-spool").exists()
    assert box.query("SELECT outcome FROM session", database=database) == [{"outcome": "interrupted"}]
    assert box.query("PRAGMA user_version", database=database) == [{"user_version": number}]


def test_verify_fails_when_a_damaged_spool_has_lost_events(box, old):
    spool = old / "killed.db-spool"
    spool.write_bytes(spool.read_bytes().replace(b"/last", b"/lost"))
    (old / "killed.db").write_bytes(b"")
    (old / "killed.db-wal").unlink()
    result = box.cli("verify", old / "killed.db")
    assert result.returncode == 1 and "the last events are missing" in result.stderr


def test_a_record_made_on_aarch64_is_verified_and_replayed(box):
    """It holds `sh -c 'cat notes ~/.ssh/id; mkdir d; mv notes d; kill -0 1; true'`."""
    database = box.root / "audit.db"
    database.write_bytes(lzma.decompress((SOURCE / "tests/e2e/record/samples/aarch64.db.xz").read_bytes()))
    succeeds(box, "verify", database, "--expect", AARCH64_DIGEST)
    assert "no difference" in succeeds(box, "replay", database)
    assert "/.ssh/id" in box.cli("replay", database, "--policy", "observe").stdout
