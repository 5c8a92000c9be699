"""A short round of stress-ng. bench/stress.py runs it for a minute and looks for growth."""

import shutil

import pytest
import stressing
from harness import AGENTTRACE, TIMEOUT


@pytest.mark.skipif(not shutil.which("stress-ng"), reason="stress-ng is not installed")
def test_stressors_finish_under_the_default_policy(box):
    log = box.root / "log"
    with log.open("w") as output:
        run = box.spawn(AGENTTRACE, "run", "--", *stressing.command(2), stdout=output, stderr=output)
    samples = stressing.watch(run, TIMEOUT)
    assert run.returncode == 0, log.read_text()
    assert max(sample.descriptors for sample in samples) <= 512
    # A sanitizer keeps freed memory aside.
    assert "ASAN_OPTIONS" in box.env or max(sample.private_kib for sample in samples) < 64 * 1024
    kinds = {row["kind"] for row in box.query("SELECT DISTINCT kind FROM events")}
    assert kinds >= {"file", "signal", "unix"}
