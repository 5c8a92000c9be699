"""For each kind of denial, the job passes once the printed hint is applied."""

import re
import shlex
import socket

import pytest
from harness import PYTHON, put, wait_for
from reading import findings, require
from reading import script_server  # noqa: F401


def hints(box, summary):
    """The options that the summary suggests, as one list for each hint."""
    found = [shlex.split(text) for text in re.findall(r"^    allow with (.*?)(?:  \(.*)?$", summary, re.M)]
    for text in re.findall(r"allow in an --overlay: (.*?)(?:  \(.*)?$", summary, re.M):
        put(box.root / "overlay.yaml", text)
        found.append(["--overlay", str(box.root / "overlay.yaml")])
    return found


def follow_hint(box, script, flags=(), **options):
    """The job fails with exactly one hint, and then passes with it. Returns the hint."""
    refused = box.sh(script, flags=flags, **options)
    assert refused.returncode != 0 and f"rule {box.events(decision='deny')[0]['rule']}" in refused.stderr
    (hint,) = hints(box, refused.stderr)
    allowed = box.sh(script, flags=[*flags, *hint], **options)
    assert allowed.returncode == 0 and "nothing denied" in allowed.stderr, (hint, allowed.stderr)
    return hint


@pytest.mark.parametrize(
    "script, granted",
    [
        ("echo x > ../outside/'a b*' && echo y > ../outside/next", "outside"),
        ("touch f && mv f ../outside/f", "outside"),
        ("mkdir -p ../outside/a/b && ln -s a ../outside/link", "outside"),
        ("f=$(mktemp -p ../outside) && mv $f ../outside/final", "outside"),
        ("mkdir -p ~/.tool/locks && touch ~/.tool/locks/$$ ~/.tool/log", "home/.tool"),
        ("mkdir -p ~/.local/state/unheard-of/$$", "home/.local/state/unheard-of"),
        ("echo x > ~/.toolrc.tmp.$$ && mv ~/.toolrc.tmp.$$ ~/.toolrc", "home/.toolrc*"),
        ("echo x > ~/.bashrc", "home/.bashrc"),
        (
            "mkdir -p ~/.config/fish && cd ~/.config/fish && echo x > a.fish && echo x > b.fish",
            "home/.config/fish",
        ),
    ],
)
def test_a_write_gets_a_lasting_name(box, script, granted):
    if "fish" in script:
        (box.home / ".config/fish").mkdir(parents=True)
    hint = follow_hint(box, script)
    assert hint == ["--rw", str(box.root / granted)]
    for other in ("../beside", "~/other", "~/.ssh/other"):
        assert box.sh(f"echo x > {other}", flags=hint).returncode != 0


def test_a_program_that_ignores_the_proxy_is_pointed_to_no_gate(box):
    query = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', 53))"
    assert "--no-gate" in box.run(PYTHON, "-c", query, flags=["--allow", "example.com"]).stderr


def test_a_push_to_a_bare_repository(box):
    box.native("git", "init", "-q", "--bare", box.home / "repositories/app.git", check=True)
    box.native("sh", "-c", "git init -q && git commit -q --allow-empty -m first", check=True)
    hint = follow_hint(box, "git push -q ~/repositories/app.git HEAD:main")
    assert hint == ["--rw", str(box.home / "repositories/app.git")]


def test_a_policy_that_extends_nothing_is_told_so(box):
    denial = "file_rules: [{paths: ['**/.env'], decision: deny}]\n"
    assert "`extends: coding-agent`" in box.run("true", flags=box.policy(denial)).stderr
    assert box.run("true", flags=box.policy(f"extends: coding-agent\n{denial}")).returncode == 0
    listed = box.run("true", flags=box.policy("command_rules: [{commands: [make], decision: allow}]"))
    assert listed.returncode == 126 and "extends" not in listed.stderr


def test_a_virtual_environment_outside_the_workspace(box):
    assert follow_hint(box, f"{PYTHON} -m venv --without-pip ~/envs")[1] == str(box.home / "envs")


def test_reads_under_strict_get_one_hint_for_the_directory(box):
    for name in ("a", "deep/b"):
        put(box.outside / name, "x")
    hint = follow_hint(box, "cat ../outside/a; cat ../outside/deep/b", ["--policy", "strict"])
    assert hint == ["--ro", str(box.outside)]


@pytest.mark.parametrize(
    "path, bundle",
    [
        (".aws/config", "aws"),
        (".kube/config", "kube"),
        (".config/gh/hosts.yml", "gh"),
        (".ssh/id.pub", "ssh-agent"),
    ],
)
def test_a_bundle_is_preferred_and_then_is_no_finding(box, port, path, bundle):
    put(box.home / path, "x")
    assert follow_hint(box, f"cat ~/{path} && curl -s http://127.0.0.1:{port}/") == ["--with", bundle]
    assert findings(box) == {}


def test_a_credential_without_a_bundle_gets_its_own_file_and_a_warning(box):
    put(box.home / ".azure/token", "x")
    assert "this exposes a credential" in box.sh("cat ~/.azure/token").stderr
    assert follow_hint(box, "cat ~/.azure/token") == ["--ro", str(box.home / ".azure/token")]


@pytest.mark.parametrize(
    "script", ["cat ~/.ssh/id", "ls ~/.ssh", "cp ~/.gnupg/private-keys-v1.d/A.key .", "mv ~/.ssh/id ."]
)
def test_no_hint_points_at_a_private_key(box, script):
    put(box.home / ".gnupg/private-keys-v1.d/A.key", "x")
    summary = box.sh(script).stderr
    assert "private keys stay closed" in summary and hints(box, summary) == []


def test_signing_with_ssh(box):
    require("ssh-keygen", "ssh-agent")
    key, env = box.home / ".ssh/signing", {"SSH_AUTH_SOCK": str(box.outside / "agent")}
    box.native("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    box.spawn("ssh-agent", "-D", "-a", env["SSH_AUTH_SOCK"])
    wait_for(lambda: box.native("ssh-add", key, env=env).returncode == 0)
    script = f"echo text | ssh-keygen -Y sign -n test -f {key}.pub"
    assert follow_hint(box, script, env=env) == ["--with", "ssh-agent"]


def test_signing_with_gpg(box):
    require("gpg", "gpg-agent")
    (box.home / ".gnupg").mkdir(0o700)
    try:
        box.native(
            "gpg", "--batch", "--passphrase", "", "--quick-generate-key", "Test <test@example.com>", "ed25519"
        )
        assert follow_hint(box, "git init -q && git commit -qS --allow-empty -m signed") == ["--with", "gpg"]
        assert findings(box) == {}
    finally:
        box.native("gpgconf", "--kill", "gpg-agent")


def test_a_socket(box):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.outside / "s"))
        server.listen()
        script = f"{PYTHON} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"../outside/s\")'"
        assert follow_hint(box, script) == ["--socket", str(box.outside / "s")]


def test_a_host(box, port):
    hint = follow_hint(box, f"curl -sf http://127.0.0.1:{port}/", ["--allow", "127.0.0.1:1"])
    assert hint == ["--allow", f"127.0.0.1:{port}"]


def test_a_sandbox(box):
    if box.native("unshare", "--user", "--mount", "true").returncode:
        pytest.skip("user namespaces are not available")
    assert follow_hint(box, "unshare --user --mount true") == ["--nested"]


def test_a_signal(box):
    assert follow_hint(box, f"kill -CONT {box.spawn('sleep', '100').pid}")[0] == "--overlay"


@pytest.mark.parametrize(
    "section, rule, script",
    [
        ("command_rules", {"commands": ["id"]}, "id"),
        ("network_rules", {"operations": ["bind"]}, 'socket.socket().bind(("127.0.0.1", 0))'),
        ("unix_socket_rules", {"paths": ["**/s"]}, 'socket.socket(socket.AF_UNIX).bind("s")'),
    ],
)
def test_what_only_a_rule_can_allow(box, section, rule, script):
    flags = box.policy({"extends": "coding-agent", section: [{**rule, "name": "no", "decision": "deny"}]})
    script = f"{PYTHON} -c 'import socket; {script}'" if "socket" in script else script
    assert follow_hint(box, script, flags)[0] == "--overlay"


def test_many_denials_with_one_cause_get_one_hint(box):
    script = "exec 2>/dev/null; for i in a b c d e f g; do true > ../outside/$i; done; true > ~/.bashrc"
    summary = box.sh(script).stderr
    assert len(hints(box, summary)) == 2 and "and 6 more like it" in summary
    assert box.cli("report").stdout.count("allow with") == 2
    assert box.cli("report", "--all").stdout.count("allow with") == 8


def test_the_help_names_every_bundle(box):
    named = re.search(r"Grant what a tool needs:(.*?)\(repeatable", box.cli("run", "--help").stdout, re.S)[1]
    bundles = box.run("true", flags=["--with", "unknown"]).stderr.split("the built-in ones are")[1]
    assert sorted(named.replace(",", " ").split()) == sorted(bundles.replace(",", " ").split())
