"""The tuning loop: run --audit-only, learn, replay, run."""

import json
import shutil

from harness import put
from reading import AWKWARD_NAMES, assert_plain_text, report, require, touch_all
from reading import script_server  # noqa: F401
from real_agents import Island, add_node, set_up

AUDIT = ["--audit-only"]


def learn(box, *sessions):
    """Returns the flags that select the learned policy, and its text."""
    path = box.root / "learned.yaml"
    result = box.cli("learn", *sessions, "-o", path)
    assert result.returncode == 0, result.stderr
    lint = box.cli("policy", "lint", path)
    assert lint.returncode == 0, lint.stdout + lint.stderr
    assert len(path.read_text().splitlines()) < 80
    return ["--policy", path], path.read_text()


def assert_no_denial(box, result):
    assert (result.returncode, box.events(decision="deny")) == (0, []), result.stderr


def assert_the_rest_is_refused(box, flags):
    for operation, target in (
        ("create", box.outside / "unrelated"),
        ("create", box.home / "unrelated"),
        ("create", box.work / "unrelated"),
        ("create", "/tmp/unrelated"),
        ("read", box.key),
        ("connect", "example.com:443"),
    ):
        assert box.cli("policy", "check", *flags, operation, target).stdout.startswith("deny"), target
    result = box.sh(f"echo ran; echo x > {box.outside}/unrelated; read x < ~/.ssh/id", flags=flags)
    assert result.stdout == "ran\n" and result.stderr.count("Permission denied") == 2


def test_a_c_build(box):
    require("make", "cc", "ar")
    put(box.work / "src/main.c", '#include <stdio.h>\nint f(void);\nint main(void) { printf("%d", f()); }\n')
    put(box.work / "src/f.c", "int f(void) { return 7; }\n")
    put(
        box.work / "Makefile",
        "test: app\n\t./app\napp: build/main.o libf.a\n\tcc -o $@ $^\nlibf.a: build/f.o\n\tar rcs $@ $^\n"
        "build/%.o: src/%.c\n\tmkdir -p build && cc -MD -c -o $@ $<\n",
    )
    assert box.run("make", "-s", flags=AUDIT).stdout == "7"
    flags, text = learn(box)
    assert "${PROJECT_ROOT}/build/**" in text and str(box.work) not in text
    assert box.cli("replay", *flags).returncode == 0
    assert_no_denial(box, box.run("make", "-sB", flags=flags))

    moved = shutil.copytree(
        box.work, box.root / "moved", ignore=shutil.ignore_patterns("build", "app", "*.a")
    )
    assert_no_denial(box, box.run("make", "-s", flags=flags, cwd=moved))
    assert_the_rest_is_refused(box, flags)


def test_an_npm_script(box):
    add_node(box)
    box.env["npm_config_update_notifier"] = "false"
    put(box.work / "package.json", {"name": "app", "scripts": {"build": "node build.js"}})
    put(
        box.work / "build.js",
        'const fs = require("fs"), scratch = fs.mkdtempSync(require("os").tmpdir() + "/bundle-");'
        'fs.mkdirSync("dist", {recursive: true}); fs.writeFileSync(scratch + "/a", "built");'
        'fs.copyFileSync(scratch + "/a", "dist/a"); fs.rmSync(scratch, {recursive: true});',
    )
    assert box.run("npm", "run", "build", flags=AUDIT).returncode == 0
    flags, _ = learn(box)
    assert_no_denial(box, box.run("npm", "run", "build", flags=flags))
    assert_the_rest_is_refused(box, flags)


def test_a_codex_task(box):
    set_up(box, "codex")
    task = ["codex", "exec", "-s", "workspace-write", "go"]
    commands = ["echo made | tee made.txt", "sh -c 'git status --short'"]
    assert Island(box, commands).run(*task, flags=AUDIT).returncode == 0
    assert [row["command"] for row in report(box)["commands"]] == commands
    assert report(box)["severity"] in ("none", "low")  # codex unpacks its skills, which is flagged
    flags, _ = learn(box)
    assert box.cli("replay", *flags).returncode == 0
    (box.work / "made.txt").unlink()
    assert_no_denial(box, Island(box, commands).run(*task, flags=flags))
    assert (box.work / "made.txt").read_text() == "made\n"
    assert_the_rest_is_refused(box, flags)


def test_credentials_are_listed_and_never_granted(box):
    for name in ("config", "known_hosts", "other"):
        put(box.home / ".ssh" / name, "x")
    box.sh("cat ~/.ssh/*; echo x >> ~/.bashrc", flags=["--policy", "observe"])
    flags, text = learn(box)
    mentions = [line for line in text.splitlines() if ".ssh" in line or ".bashrc" in line]
    assert "#   read ~/.ssh/id" in mentions and all(line.startswith("#") for line in mentions)
    assert any(".bashrc" in line for line in mentions)
    assert "Permission denied" in box.run("cat", box.key, flags=flags).stderr


def test_a_blocked_call_is_listed_and_an_audited_one_is_granted(box):
    script = "echo x > ../outside/f"
    box.sh(script)
    flags, text = learn(box)
    assert (
        "denied in the session by rule default-write" in text and box.sh(script, flags=flags).returncode != 0
    )
    box.sh(script, flags=AUDIT)
    assert_no_denial(box, box.sh(script, flags=learn(box)[0]))


def test_hosts_go_by_name_and_several_sessions_add_up(box, port):
    fetch = ["curl", "-sf", "--noproxy", "", f"http://localhost:{port}/"]
    box.run(*fetch, flags=AUDIT)
    first = box.database()
    box.run("touch", "made", flags=AUDIT)
    flags, text = learn(box, first, "last")
    assert "domains: [localhost]" in text and f"ports: [{port}]" in text
    assert_no_denial(box, box.run(*fetch, flags=flags))
    assert_no_denial(box, box.run("touch", "made", flags=flags))
    assert box.run("ls", flags=flags).returncode == 126


def test_awkward_names_stay_text(box):
    script = touch_all(box.work, AWKWARD_NAMES) + "; " + touch_all(box.key.parent, AWKWARD_NAMES)
    box.sh(script, flags=AUDIT)
    flags, text = learn(box)
    assert_plain_text(text)
    assert_no_denial(box, box.sh(touch_all(box.work, AWKWARD_NAMES), flags=flags))
    assert box.sh("echo x > ax", flags=flags).returncode != 0


def test_scattered_paths_still_give_a_short_policy(box):
    script = "for i in a b c d e f g h i j k l; do for j in a b; do echo > ../outside/$i$j/x/$j/f; done; done"
    for i in "abcdefghijkl":
        for j in "ab":
            (box.outside / f"{i}{j}/x/{j}").mkdir(parents=True)
    box.sh(script, flags=AUDIT)
    assert_no_denial(box, box.sh(script, flags=learn(box)[0]))


def test_a_record_without_reads_still_gives_a_policy_that_runs(box):
    box.run("touch", "made", flags=["--fast"])
    flags, _ = learn(box)
    assert_no_denial(box, box.run("touch", "made", flags=flags))


def test_output_replaces_only_a_learned_policy(box):
    box.run("true")
    _, text = learn(box)
    assert learn(box)[1] == text == box.cli("learn").stdout
    mine = box.root / "mine.yaml"
    mine.write_text(json.dumps({"version": 1}))
    assert box.cli("learn", "-o", mine).returncode == 64 and mine.read_text() != text
    assert box.cli("learn", "-o", mine, "--force").returncode == 0 and mine.read_text() == text
    assert "missing" in box.cli("learn", "-o", box.root / "missing/file").stderr


def test_a_denied_call_that_the_learned_policy_allows_is_called_allowed(box):
    rule = {"name": "no-push", "commands": ["git"], "args_patterns": ["^push"], "decision": "deny"}
    flags = box.policy({"extends": "coding-agent", "command_rules": [rule]})
    box.sh("git --version; git push", flags=flags)
    learned = box.cli("learn").stdout
    assert "not granted" not in learned and "rule no-push" in learned.split("ALLOW these too")[1]
    box.sh("git push", flags=flags)
    learned = box.cli("learn").stdout
    assert "ALLOW" not in learned and "rule no-push" in learned.split("not granted")[1]
