"""`wrap`, with a stand-in agent that tells whether it is supervised."""

import os
import shutil

import pytest
from harness import AGENTTRACE, put

AGENT = '#!/bin/sh\necho "${AGENTTRACE_SESSION:+supervised}"; printf "[%s]" "$@"; exit 3\n'
MODES = [[], ["--in-place"]]


@pytest.fixture
def real(box):
    """The agent's command: a relative symlink, as npm makes it, in a directory with an awkward name."""
    prefix = box.outside / "it's $here"
    put(prefix / "lib/cli.js", AGENT)
    (prefix / "lib/cli.js").chmod(0o755)
    (prefix / "bin").mkdir()
    (prefix / "bin/claude").symlink_to("../lib/cli.js")
    box.env["PATH"] = f"{shims(box)}:{prefix}/bin:/usr/bin:/bin"
    return prefix / "bin/claude"


def shims(box):
    return box.home / ".local/share/agenttrace/bin"


def wrap(box, action, *args, **options):
    return box.cli("wrap", action, *args, **options)


@pytest.mark.parametrize("mode", MODES)
def test_install_twice_run_and_uninstall(box, real, mode):
    for _ in range(2):
        assert wrap(box, "install", *mode).returncode == 0
    result = box.native("claude", "--help", "", "a b", "--", "$x")
    assert (result.returncode, result.stdout) == (3, "supervised\n[--help][][a b][--][$x]")
    assert box.query("SELECT agent FROM session") == [{"agent": "claude"}]
    assert wrap(box, "status").returncode == 0

    assert wrap(box, "uninstall").returncode == 0
    assert box.native("claude").stdout == "\n[]"
    assert os.listdir(real.parent) == ["claude"] and os.readlink(real) == "../lib/cli.js"
    assert not shims(box).exists()


@pytest.mark.parametrize("mode", MODES)
def test_passes_through_inside_a_session_but_not_for_a_stale_variable(box, real, mode):
    wrap(box, "install", *mode)
    assert box.sh("claude x").stdout == "supervised\n[x]"
    assert len(list(box.sessions.glob("*/audit.db"))) == 1
    box.native("claude", env={"AGENTTRACE_SESSION": "stale"})
    assert len(list(box.sessions.glob("*/audit.db"))) == 2


def test_refuses_to_launch_without_agenttrace(box, real):
    copy = shutil.copy(AGENTTRACE, box.outside)
    box.native(copy, "wrap", "install", check=True)
    os.unlink(copy)
    result = box.native("claude")
    assert (result.returncode, result.stdout) == (77, "") and "unsupervised" in result.stderr


@pytest.mark.parametrize("mode", MODES)
def test_never_overwrites_a_foreign_file(box, real, mode):
    foreign = real.with_suffix(".agenttrace-real") if mode else shims(box) / "claude"
    put(foreign, "mine")
    assert wrap(box, "install", "claude", *mode).returncode == 1
    wrap(box, "uninstall")
    assert foreign.read_text() == "mine" and real.is_symlink()


def test_status_notices_shadowing(box, real):
    wrap(box, "install")
    result = wrap(box, "status", env={"PATH": f"{real.parent}:{shims(box)}"})
    assert result.returncode == 1 and f"shadowed by {real}" in result.stdout


@pytest.mark.parametrize("install_again", [False, True])
def test_an_update_is_noticed_and_kept(box, real, install_again):
    wrap(box, "install", "--in-place")
    real.unlink()
    put(real, "#!/bin/sh\necho newer\n")
    real.chmod(0o755)
    result = wrap(box, "status")
    assert result.returncode == 1 and "replaced" in result.stdout
    if install_again:
        wrap(box, "install", "--in-place")
        assert wrap(box, "status").returncode == 0
    wrap(box, "uninstall")
    assert box.native("claude").stdout == "newer\n" and os.listdir(real.parent) == ["claude"]


@pytest.mark.parametrize("mode", [*MODES, ["--dir", "my shims"]])
def test_the_advice_for_a_lost_shim_puts_it_back(box, real, mode):
    box.env["PATH"] = f"{box.work}/my shims:{box.env['PATH']}:{os.path.dirname(AGENTTRACE)}"
    wrap(box, "install", *mode)
    os.unlink(shutil.which("claude", path=box.env["PATH"]))
    if "--in-place" in mode:
        real.symlink_to("../lib/cli.js")
    box.native("sh", "-c", wrap(box, "status").stdout.split("`")[1], check=True)
    assert wrap(box, "status").returncode == 0


def test_shim_without_its_agent_does_not_loop(box, real):
    wrap(box, "install")
    real.unlink()
    assert box.native("claude").returncode == 127


@pytest.mark.parametrize("args", [["instal"], ["install", "../x"], ["install", "--in-place", "--dir", "d"]])
def test_bad_usage(box, args):
    assert box.cli("wrap", *args).returncode == 64
