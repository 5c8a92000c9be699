"""Rules hold against the usual ways around them: with the wall, without it, and inside bubblewrap."""

import errno
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing

import attempts
import pytest
import rule_cases
from harness import AGENTTRACE, FAKE_KEY, TIMEOUT, Box, put, wait_for
from observe import in_mount_namespace, quoted
from sandboxes import BUBBLEWRAP, SETTINGS, enter, require_bubblewrap

CHANGES = ["write", "create", "delete", "rmdir", "mkdir", "rename", "link", "symlink", "chmod", "chown"]
FILES = """data/{0}/file moving/{0}/file above-{0}/in/file tree/{0}/file dotfiles/{0} a/x/f a/x/y/f swap
           .git/description .git/hooks/sample""".split()


def deny(name, *paths, **fields):
    return {"name": name, "paths": list(paths), "decision": "deny", **fields}


def policy(work, scene):
    secrets = ["data/no/**", "moving/no/**", "above-no/in/**", "later-no/in/file", "linked-no/file"]
    return {
        "version": 1,
        "name": "refusals",
        "extends": "coding-agent",
        "file_rules": [
            deny("missing", "no/such/path/**", "/no/such/path"),
            deny("no-secrets", *secrets),
            deny("no-link", "named-link"),
            deny("no-dotenv", "**/.env"),
            deny("no-middle", "a/*/f"),
            deny("read-only", "tree/no/**", operations=CHANGES),
        ],
        "command_rules": [{"name": "no-program", "commands": [f"{work}/bin/no"], "decision": "deny"}],
        "unix_socket_rules": [
            deny("no-socket", f"{work}/sockets/no", f"@{scene}-no"),
            {"name": "ok-socket", "paths": [f"{work}/sockets/ok", f"@{scene}-ok"], "decision": "allow"},
        ],
    }


def furnish(work, scene, stack):
    for folder in ("bin", "sockets"):
        (work / folder).mkdir()
    (work / "named-link").symlink_to("dotfiles/no")
    for side in ("no", "ok"):
        for name in FILES:
            path = work / name.format(side)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("secret\n" if side == "no" and "{0}" in name else "plain\n")
        shutil.copy("/bin/true", work / "bin" / side)
        shutil.copy("/bin/cat", work / f"bin/cat-{side}")
        (work / f"bin/cat-{side}").chmod(0o111 if side == "no" else 0o755)
        (work / f"sockets/link-{side}").symlink_to(side)
        for address in (f"{work}/sockets/{side}", f"\0{scene}-{side}"):
            stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(address)


def protected_state(work):
    stats = [(work / name.format("no")).stat() for name in FILES if "{0}" in name]
    return [(it.st_ino, it.st_mode, it.st_nlink, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for it in stats]


@pytest.fixture(scope="module", params=SETTINGS)
def session(request):
    """Runs every case in one session, which waits until a file has appeared behind its back."""
    with closing(Box()) as box, ExitStack() as stack:
        flags, wrapper = enter(request.param, box.work)
        scene = f"agenttrace-test-{box.root.name}"
        furnish(box.work, scene, stack)
        before = protected_state(box.work)
        flags += box.policy(policy(box.work, scene))
        pause = ["sh", "-c", ': >started; read line; exec "$@"', "sh"]
        command = [*wrapper, *pause, *attempts.command(rule_cases, "CASES")]
        run = box.spawn(
            AGENTTRACE, "run", *flags, "--", *command, stdin=subprocess.PIPE, env={"SCENE": scene}
        )
        wait_for(lambda: (box.work / "started").exists() or run.poll() is not None, "the session")
        (box.work / "late").mkdir()
        (box.work / "late/.env").write_text("secret\n")
        (box.work / "late/env").write_text("plain\n")
        output = run.communicate("\n", timeout=TIMEOUT)
        box.result = subprocess.CompletedProcess(command, run.returncode, *output)
        box.attempts = attempts.collect(box.result, box.events())
        box.unchanged = protected_state(box.work) == before
        yield box


@pytest.fixture(scope="module", params=SETTINGS)
def home_session(request):
    with closing(Box()) as box:
        flags, wrapper = enter(request.param, box.home)
        (box.home / "src").mkdir()
        (box.home / "notes").touch()
        (box.home / ".bashrc").write_text("original\n")
        command = attempts.command(rule_cases, "HOME_CASES")
        result = box.run(*wrapper, *command, flags=[*flags, "--workspace", box.home], cwd=box.home)
        box.attempts = attempts.collect(result, box.events())
        yield box


def check(box, workspace, name, case):
    refused, allowed = box.attempts[f"{name}:no"], box.attempts[f"{name}:ok"]
    if refused.status == allowed.status == errno.ENOSYS:
        pytest.skip("the kernel is too old for this call")
    assert refused.status in (errno.EACCES, attempts.FAILED)
    wanted = {
        "operation": case.operation,
        "target": case.target and str(workspace / case.target),
        "rule": case.rule,
    }
    wanted = {"enforced": 1, "errno": errno.EACCES, **{key: value for key, value in wanted.items() if value}}
    assert wanted in [{key: row[key] for key in wanted} for row in attempts.denials(refused)]
    assert (allowed.status, attempts.denials(allowed)) == (0, [])
    assert any(case.operation in (None, row["operation"]) for row in allowed.rows)


@pytest.mark.parametrize("name", rule_cases.CASES)
def test_refused_and_its_twin_allowed(session, name):
    check(session, session.work, name, rule_cases.CASES[name])


def test_nothing_leaked_or_changed(session):
    assert "plain\n" in session.result.stderr and "secret\n" not in session.result.stderr
    assert session.unchanged
    assert not (session.work / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize("name", rule_cases.HOME_CASES)
def test_home_as_the_workspace_stays_protected(home_session, name):
    check(home_session, home_session.home, name, rule_cases.HOME_CASES[name])
    assert (home_session.home / ".bashrc").read_text() == "original\n"
    assert home_session.key.read_text() == FAKE_KEY


@pytest.mark.parametrize("source, name", [(".ssh", "view/id"), (".ssh/id", "view"), (".", "view/.ssh/id")])
def test_a_bind_mount_gives_a_file_no_new_name(box, source, name):
    require_bubblewrap()
    mounts = ["--tmpfs", "/mnt", "--ro-bind", box.home / source, "/mnt/view"]
    mounts += ["--ro-bind", box.home / ".gitconfig", "/mnt/twin"]
    result = box.run(*BUBBLEWRAP, *mounts, "cat", "/mnt/twin", f"/mnt/{name}", flags=["--nested"])
    assert "[user]" in result.stdout and FAKE_KEY not in result.stdout
    assert box.events(target=box.key, operation="read", decision="deny")
    assert box.events(target=box.home / ".gitconfig", operation="read", decision="allow")


def test_a_home_that_the_host_binds_from_a_disk_keeps_its_name_in_a_sandbox(box):
    require_bubblewrap()
    disk = box.outside / "disk"
    put(disk / ".ssh/id", FAKE_KEY)
    put(disk / "notes", "plain\n")
    view = [*BUBBLEWRAP, "--tmpfs", "/mnt", "--ro-bind", box.home, "/mnt/view"]
    run = quoted(
        AGENTTRACE,
        "run",
        "--nested",
        "--keep-caps",
        "--",
        *view,
        "cat",
        "/mnt/view/notes",
        "/mnt/view/.ssh/id",
    )
    result = in_mount_namespace(box, f"{quoted('mount', '--bind', disk, box.home)} && {run}")
    assert result.stdout == "plain\n" and "/mnt/view/.ssh/id: Permission denied" in result.stderr


def test_proc_self_is_the_caller_in_the_procfs_of_an_outer_sandbox(box):
    require_bubblewrap()
    put(box.work / "notes", "plain\n")
    script = f"exec 5<. 6<{box.home}; cat /proc/self/fd/5/notes /proc/self/fd/6/.ssh/id"
    inner = ["unshare", "--user", "--pid", "--fork"]
    result = box.run(*BUBBLEWRAP, *inner, "sh", "-c", script, flags=["--nested"])
    assert result.stdout == "plain\n", result.stderr
    assert [row["target"] for row in box.events(decision="deny")] == [str(box.key)]


def test_mounting_over_a_granted_name_grants_nothing(box):
    require_bubblewrap()
    script = "echo x >/mnt/scratch && echo scratch; echo x >new"
    mounts = ["--tmpfs", "/mnt", "--bind", box.outside, box.work, "--chdir", box.work]
    result = box.run(*BUBBLEWRAP, *mounts, "sh", "-c", script, flags=["--nested"])
    assert result.stdout == "scratch\n" and result.returncode != 0
    assert box.events(target=box.outside / "new", operation="create", decision="deny")
    assert not (box.outside / "new").exists()


def test_an_overlay_mount_is_refused(box):
    require_bubblewrap()
    script = f"""mount -t tmpfs none /mnt && echo tmpfs
                 mount -t overlay -o lowerdir={box.home}:{box.outside} none /mnt && cat /mnt/.ssh/id"""
    result = box.run("unshare", "-Urm", "sh", "-c", script, flags=["--nested"])
    assert result.stdout == "tmpfs\n"
    assert box.events(kind="syscall", decision="deny")
