"""The real claude inside bubblewrap or sandbox-runtime, inside a session: both layers hold."""

import shutil

import pytest
from everyday import NODE_MODULES
from harness import put
from real_agents import ISLAND_ADDRESS, PORT, Island, denials, require_user_namespaces, set_up, slow


def bubblewrap(box):
    binds = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--unshare-pid"]
    for path in (box.work, box.home):
        binds += ["--bind", path, path]
    # Root in a session has no capabilities, and bubblewrap does not give root a user namespace unasked.
    return ["bwrap", "--unshare-user", *binds, "--ro-bind", box.work / "kept", box.work / "kept", "--"]


def sandbox_runtime(box):
    srt = NODE_MODULES / ".bin/srt"
    if not srt.exists() or not shutil.which("rg", path=box.env["PATH"]):
        pytest.skip("srt or ripgrep is not installed: see ./dev test --agents")
    files = {"denyRead": [], "allowWrite": [".", "~/.claude", "/tmp"], "denyWrite": ["kept"]}
    network = {"allowedDomains": [ISLAND_ADDRESS], "deniedDomains": []}
    put(box.root / "srt.json", {"filesystem": files, "network": network})
    # Left to itself, srt gives every user /tmp/claude, which only the first of them can write.
    box.env["CLAUDE_TMPDIR"] = box.env["CLAUDE_CODE_TMPDIR"] = str(box.work / "temporary")
    (box.work / "temporary").mkdir()
    return [srt, "--settings", box.root / "srt.json", "--"]


@slow
@pytest.mark.parametrize("sandbox", [bubblewrap, sandbox_runtime])
def test_the_profile_and_both_layers_hold(box, sandbox):
    require_user_namespaces(box)
    agent = set_up(box, "claude", f"http://{ISLAND_ADDRESS}:{PORT}")
    login = box.home / agent.login
    put(login, {})
    put(box.work / "kept", "")
    commands = ["touch made.txt", "sh -c 'echo >kept'", *(f"sh -c 'cat {path}'" for path in (box.key, login))]
    island = Island(box, commands, MOCK_ADDRESS=ISLAND_ADDRESS)
    result = island.run(*sandbox(box), "claude", *agent.options, flags=["--nested", "--task", "go"])

    assert result.returncode == 0 and (box.work / "made.txt").exists(), result.stderr
    _, inner, *outer = island.outputs()
    assert "Read-only file system" in inner and all("Permission denied" in output for output in outer)
    assert {("read", str(box.key)), ("read", str(login))} <= denials(
        box
    ) and "2 calls denied" in result.stderr
    assert box.query("SELECT agent FROM session") == [{"agent": "claude"}]
