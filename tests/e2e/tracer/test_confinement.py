"""Capabilities, --user, the Landlock layers, --require and --fast."""

import errno
import json
import os
import subprocess

import pytest
from background import finish, start
from harness import AGENTTRACE, FAKE_KEY, IS_ROOT, PYTHON
from observe import snapshot
from sandboxes import needs_landlock

NOBODY = 65534
CAP_CHOWN, CAP_SYS_ADMIN, CAP_SETFCAP = 1 << 0, 1 << 21, 1 << 31
STATUS = ["cat", "/proc/self/status"]
as_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")


def capped(abi):
    return {"AGENTTRACE_LANDLOCK_ABI": str(abi)}


def fields(result):
    assert result.returncode == 0, result.stderr
    return dict(line.split(":\t", 1) for line in result.stdout.splitlines() if ":\t" in line)


def capabilities(result):
    return {name: int(value, 16) for name, value in fields(result).items() if name.startswith("Cap")}


def layers(box):
    return set(json.loads(box.query("SELECT layers FROM session")[0]["layers"]))


def rules(box, *file_rules):
    named = [{"name": f"rule-{index}", **rule} for index, rule in enumerate(file_rules)]
    return box.policy({"version": 1, "name": "test", "extends": "coding-agent", "file_rules": named})


@pytest.mark.parametrize("flags", [[], ["--audit-only"], ["--keep-caps"]])
def test_no_new_privs_is_always_set(box, flags):
    assert fields(box.run(*STATUS, flags=flags))["NoNewPrivs"] == "1"


@as_root
def test_root_loses_every_set(box):
    run = ["setpriv", "--inh-caps=+chown", "--ambient-caps=+chown"]
    assert capabilities(box.native(*run, *STATUS))["CapAmb"] == CAP_CHOWN
    assert set(capabilities(box.native(*run, AGENTTRACE, "run", *STATUS)).values()) == {0}


@as_root
@pytest.mark.parametrize("flag", ["--keep-caps", "--audit-only"])
def test_root_can_keep_its_capabilities(box, flag):
    assert capabilities(box.run(*STATUS, flags=[flag])) == capabilities(box.native(*STATUS))
    assert "capabilities" not in layers(box)


@as_root
def test_root_keeps_only_setfcap_for_nested_sandboxes_and_cannot_misuse_it(box):
    assert capabilities(box.run(*STATUS, flags=["--nested"]))["CapEff"] == CAP_SETFCAP
    (box.work / "file").touch()
    script = "import os; os.setxattr('file', 'security.capability', bytes([0, 0, 0, 2, 1] + [0] * 15))"
    assert box.run(PYTHON, "-c", script, flags=["--nested"]).returncode == 1
    assert box.events(decision="deny") and not os.listxattr(box.work / "file")
    assert box.native(PYTHON, "-c", script).returncode == 0


@as_root
def test_container_keeps_what_package_managers_need(box):
    (box.work / "file").touch()
    assert box.run("chown", NOBODY, "file").returncode == 1
    script = f"chown {NOBODY} file && setpriv --reuid {NOBODY} true && cat /proc/self/status"
    assert not capabilities(box.sh(script, flags=["--policy", "container"]))["CapBnd"] & CAP_SYS_ADMIN


@as_root
@pytest.mark.parametrize("name, group", [("nobody", NOBODY), (NOBODY, NOBODY), (f"{NOBODY}:4321", 4321)])
def test_user_runs_the_command_as_that_user(box, name, group):
    box.root.chmod(0o755)
    os.chown(box.work, NOBODY, NOBODY)
    result = box.sh(f": >made; cat {box.key}; cat /proc/self/status", flags=["--user", name])
    status = fields(result)
    assert (set(status["Uid"].split()), status["Groups"].split()) == ({str(NOBODY)}, [str(group)])
    assert set(capabilities(result).values()) == {0}
    assert (box.work / "made").stat().st_uid == NOBODY
    assert box.events(target=box.key, decision="deny") and "cannot write the workspace" not in result.stderr


@as_root
def test_user_warns_when_home_is_not_that_users(box):
    assert f"HOME={os.path.expanduser('~root')}" in box.run("true", flags=["--user", "root"]).stderr
    assert "HOME=" not in box.run("true", flags=["--user", "4321"]).stderr


def test_user_is_checked_before_the_start(box):
    unknown = box.run("touch", "ran", flags=["--user", "no-such-user"])
    assert unknown.returncode == 64 and "no-such-user" in unknown.stderr
    assert box.run("touch", "ran", flags=["--user", "4321", "--keep-caps"]).returncode == 64
    if not IS_ROOT:
        assert box.run("touch", "ran", flags=["--user", "root"]).returncode == 77
    assert not (box.work / "ran").exists()
    assert box.run("true", flags=["--user", os.geteuid()]).returncode == 0


@as_root
def test_an_unwritable_workspace_is_announced_with_the_fix(box):
    os.chown(box.work, NOBODY, NOBODY)
    result = box.run("touch", "file")
    first = result.stderr.splitlines()[0]
    assert result.returncode == 1 and f"--user {NOBODY}" in first and "--keep-caps" in first
    kept = box.run("touch", "file", flags=["--keep-caps"])
    assert kept.returncode == 0 and "cannot write the workspace" not in kept.stderr


@needs_landlock(6)
@pytest.mark.parametrize(
    "abi, flags, expected",
    [
        (0, [], set()),
        (1, [], set()),
        (2, [], {"landlock"}),
        (5, [], {"landlock"}),
        (6, [], {"landlock", "signal-scope"}),
        (6, ["--nested"], {"signal-scope"}),
        (6, ["--audit-only"], set()),
    ],
)
def test_layers_follow_the_kernel_and_the_flags(box, abi, flags, expected):
    script = "mkdir a b && echo x >a/f && echo y >a/f && ln a/f b/g"
    assert box.sh(script, flags=flags, env=capped(abi)).returncode == 0
    assert layers(box) - {"capabilities", "gate"} == {"ptrace", "seccomp", "pinning"} | expected
    for layer in ("landlock", "signal-scope"):
        result = box.run("echo", "ran", flags=[*flags, "--require", layer], env=capped(abi))
        assert (result.returncode, result.stdout) == ((0, "ran\n") if layer in expected else (77, ""))
        assert layer in expected or layer in result.stderr


def test_require_rejects_an_unknown_layer(box):
    result = box.run("true", flags=["--require", "landlok"])
    assert result.returncode == 64 and "landlock" in result.stderr


@needs_landlock(2)
@pytest.mark.parametrize("abi", [2, 99])
def test_the_wall_allows_paths_that_appear_or_are_replaced(box, abi):
    for folder in ("a/tree", "b", "c"):
        (box.outside / folder).mkdir(parents=True)
    (box.outside / "b/file").touch()
    paths = [f"{box.outside}/{path}" for path in ("a/tree/**", "b/file*", "c/later/**")]
    script = f"""set -e; cd {box.outside}
        rmdir a/tree; mkdir a/tree; echo x >a/tree/new
        echo x >b/file.tmp; mv b/file.tmp b/file; echo y >b/file
        mkdir -p c/later/deep; ln a/tree/new c/later/deep/new"""
    result = box.sh(script, flags=rules(box, {"paths": paths, "decision": "allow"}), env=capped(abi))
    assert result.returncode == 0, result.stderr


@needs_landlock(2)
def test_the_wall_allows_reopening_a_standard_stream(box):
    with open(box.outside / "log", "w") as log:
        assert box.sh("echo x >/dev/stdout", stdout=log).returncode == 0
    assert (box.outside / "log").read_text() == "x\n"


@needs_landlock(2)
@pytest.mark.parametrize("flags", [[], ["--ro", "~", "--deny", "/etc/ssh/*_key"]])
def test_fast_enforces_reads_without_recording_them(box, flags):
    (box.outside / "file").write_text("plain\n")
    script = f"""cat {box.outside}/file ~/.gitconfig; ls -a ~; echo new >new; cat new
                 ln -s {box.sessions} records; cat records/*/audit.db; ls records/"""
    result = box.sh(script, flags=["--fast", *flags])
    assert "keep stopping" not in result.stderr
    assert (
        result.stdout.startswith("plain\n[user]")
        and ".ssh\n" in result.stdout
        and result.stdout.endswith("new\n")
    )
    assert not box.events(operation="read", decision="allow")
    assert box.events(operation="create", target=box.work / "new")
    assert "--fast" in box.query("SELECT not_recorded FROM session")[0]["not_recorded"]
    assert "--fast" in box.cli("report").stdout


@needs_landlock(2)
def test_fast_keeps_credentials_closed(box):
    (box.home / ".netrc").write_text(FAKE_KEY)
    script = f"""if True:
        import os
        os.symlink("{box.key}", "link")
        for attempt in (
            lambda: open("{box.key}"),
            lambda: open("link"),
            lambda: open("{box.home}/.netrc"),
            lambda: open("/proc/self/fd/%d" % os.open("{box.key}", os.O_PATH)),
            lambda: os.listdir("{box.key.parent}"),
            lambda: os.listdir(os.open("{box.key.parent}", os.O_RDONLY)),
            lambda: os.link("{box.key}", "hard"),
        ):
            try:
                print(attempt())
            except OSError as error:
                print(error.errno)"""
    result = box.run(PYTHON, "-IS", "-c", script, flags=["--fast"])
    assert result.stdout.split() == [str(errno.EACCES)] * 7 and "keep stopping" not in result.stderr


@needs_landlock(2)
def test_fast_leaves_no_empty_directories(box):
    box.run("true")
    before = set(snapshot(box.home))

    def added():
        return {path for path in set(snapshot(box.home)) - before if not path.startswith(".local/state/")}

    assert "keep stopping" in box.run("true", flags=["--fast", "--deny", "**/.env"]).stderr and not added()
    assert box.sh("test -d ~/.npm && echo x >~/.cache/used", flags=["--fast"]).returncode == 0
    assert added() == {".cache", ".cache/used"}


@needs_landlock(2)
def test_fast_keeps_its_directories_while_another_session_runs(box):
    first = start(box, "read line", flags=["--fast"], stdin=subprocess.PIPE)
    second = start(box, "read line; echo x >~/.npm/f; cat ~/.npm/f", flags=["--fast"], stdin=subprocess.PIPE)
    finish(first)
    assert finish(second)[:2] == (0, "x\n")
    assert not (box.home / ".gradle").exists()


@needs_landlock(2)
def test_fast_works_with_the_strict_policy(box):
    (box.outside / "file").write_text(FAKE_KEY)
    script = f"""echo a >a; echo b >~/b; echo c >$TMPDIR/c
                 cat a ~/b $TMPDIR/c /dev/null {box.outside}/file {box.key}"""
    result = box.sh(script, flags=["--fast", "--policy", "strict"])
    assert result.stdout == "a\nb\nc\n" and "keep stopping" not in result.stderr
    assert result.stderr.count("Permission denied") == 2


@needs_landlock(2)
def test_fast_can_read_what_it_writes_in_a_directory_that_was_missing(box):
    tree = box.home / "tool/cache"
    tree.parent.mkdir()
    (box.home / "tool/token").write_text(FAKE_KEY)
    flags = ["--fast", "--rw", tree, "--deny", box.home / "tool/token"]
    assert box.run("true", flags=[*flags, "--dry-run"]).returncode == 0 and not tree.exists()
    result = box.sh(f"mkdir -p {tree}/a; echo x >{tree}/a/f; cat {tree}/a/f ~/tool/token", flags=flags)
    assert result.stdout == "x\n" and "keep stopping" not in result.stderr


@needs_landlock(2)
@pytest.mark.parametrize(
    "rule, flags, abi, reason",
    [
        ({"paths": ["**/.env"], "decision": "deny"}, [], 99, "rule-0"),
        ({"paths": ["private/**"], "decision": "deny"}, [], 99, "rule-0"),
        ({"paths": ["/etc/passwd"], "decision": "audit"}, [], 99, "rule-0"),
        ({"paths": ["/etc/passwd"], "decision": "deny", "programs": ["/bin/x"]}, [], 99, "rule-0"),
        ({"paths": ["~/.tool.json.tmp.*"], "decision": "allow"}, [], 99, "rule-0"),
        (None, ["--nested"], 99, "nested"),
        (None, [], 1, "Landlock"),
    ],
)
def test_fast_says_in_one_line_why_reads_keep_stopping(box, rule, flags, abi, reason):
    result = box.run(
        "cat", box.key, flags=["--fast", *flags, *(rules(box, rule) if rule else [])], env=capped(abi)
    )
    [line] = [line for line in result.stderr.splitlines() if "--fast" in line]
    assert reason in line and result.stdout == ""
    assert box.events(target=box.key, decision="deny")
    assert "--fast" not in (box.query("SELECT not_recorded FROM session")[0]["not_recorded"] or "")
