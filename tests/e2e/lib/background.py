"""Sessions that run while the test goes on."""

from harness import AGENTTRACE, TIMEOUT, wait_for


def start(box, script, flags=(), enter=(), **options):
    """Starts a shell script under supervision, and returns once it is running."""
    marker = box.work / f"started.{len(box.started)}"
    process = box.spawn(
        *enter, AGENTTRACE, "run", *flags, "--", "sh", "-c", f": >{marker}; {script}", **options
    )
    wait_for(lambda: marker.exists() or process.poll() is not None, "the session to start")
    assert marker.exists(), process.communicate()
    return process


def finish(process):
    """Waits for the end, and gives the exit status, stdout and stderr."""
    out, err = process.communicate(timeout=TIMEOUT)
    return process.returncode, out, err


def read_pid(path):
    return int(wait_for(lambda: path.exists() and path.read_text().strip(), f"a pid in {path}"))
