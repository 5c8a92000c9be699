"""Imported policies in real sessions."""

import shutil

from harness import AGENTTRACE, PYTHON, SOURCE, put
from real_agents import Island, denials, require_user_namespaces, set_up, slow

SAMPLES = SOURCE / "tests/policy/samples"


def imported(box, path):
    return box.policy(box.cli("policy", "import", path, check=True).stdout)


def test_an_ordinary_build_works_under_srt_settings(box):
    put(box.root / "srt.json", {"filesystem": {"denyRead": ["~"], "allowWrite": ["."]}})
    put(box.work / "a.c", "int main(void) { return 0; }")
    script = f"""set -e
        mktemp; cc a.c; ./a.out; git init -q; git add a.c
        git -c user.name=a -c user.email=a@example.com commit -qm a
        git clone -q . deps/copy; {PYTHON} -c 'import multiprocessing as m; m.Lock()'"""
    flags = imported(box, box.root / "srt.json")
    result = box.sh(script, flags, env={"GIT_CONFIG_GLOBAL": "/dev/null", "XDG_CONFIG_HOME": "/nonexistent"})
    assert result.returncode == 0, result.stderr
    assert box.sh("echo x > .git/hooks/pre-commit", flags).returncode != 0
    assert box.run(shutil.copy("/bin/true", box.home), flags=flags).returncode == 126


def test_claude_codes_user_settings_start_from_its_own_directory(box):
    settings = {"permissions": {"deny": ["Read(/plans/**)"]}}
    for folder, plans in ((box.home, box.home / ".claude/plans"), (box.work, box.work / "plans")):
        put(folder / ".claude/settings.json", settings)
        flags = imported(box, folder / ".claude/settings.json")
        assert box.cli("policy", "check", *flags, "read", plans / "a").returncode == 1
        assert box.cli("policy", "check", *flags, "read", box.home / "plans/a").returncode == 0
    refused = box.run("true", flags=["--policy", box.work / ".claude/settings.json"])
    assert refused.returncode == 78 and "Claude Code settings; convert it" in refused.stderr


@slow
def test_claude_works_under_its_imported_settings(box):
    agent = set_up(box, "claude")
    put(box.root / "settings.json", {"permissions": {"deny": ["Read(./.env)"]}})
    put(box.work / ".env", "hush")
    island = Island(box, ["echo made > made.txt", "sh -c 'cat .env'"])
    result = island.run(
        "claude", *agent.options, flags=[*imported(box, box.root / "settings.json"), "--task", "go"]
    )
    assert result.returncode == 0, result.stderr
    assert (box.work / "made.txt").exists() and "Permission denied" in island.outputs()[1]
    assert denials(box) == {("read", str(box.work / ".env"))}


def test_openshells_binaries_cover_their_helpers(box):
    require_user_namespaces(box)
    box.native("sh", "-c", "git init -q --bare repository; git -C repository update-server-info", check=True)
    # OpenShell never opens loopback, so the server gets a private address in a network of its own.
    serve = f"ip link set lo up && ip address add 10.9.0.1/32 dev lo && exec {PYTHON} -um http.server 8000"
    server = box.spawn("unshare", "--net", "--map-root-user", "sh", "-c", serve)
    assert server.stdout.readline()
    enter = ["nsenter", "--target", server.pid, "--net", "--user", "--preserve-credentials"]
    url = "http://10.9.0.1:8000/repository"
    endpoint = {"host": "10.9.0.1", "port": 8000}
    files = {"include_workdir": True, "read_write": ["/dev/null"]}
    entry = {"endpoints": [endpoint], "binaries": [{"path": "/usr/bin/git"}]}
    put(box.root / "openshell.yaml", {"filesystem_policy": files, "network_policies": {"git": entry}})
    flags = imported(box, box.root / "openshell.yaml")

    def run(script):
        env = {"GIT_CONFIG_GLOBAL": "/dev/null"}
        return box.native(*enter, AGENTTRACE, "run", *flags, "--", "sh", "-c", script, env=env)

    result = run(
        f"git ls-remote {url} && echo listed; curl -sf {url}/HEAD; curl -sf --noproxy '*' {url}/HEAD"
    )
    assert result.stdout == "listed\n", result.stderr
    stricter = box.policy(
        (box.root / "policy.yaml").read_text().replace("descendants: true", ""), "stricter.yaml"
    )
    assert "10.9.0.1:8000" in box.cli("replay", *stricter).stdout
    assert "10.9.0.1:8000" not in box.cli("replay", *flags).stdout


def test_agentshs_meaning_is_pointed_out_and_imported(box):
    original, env = SAMPLES / "agentsh.yaml", {"GITHUB_TOKEN": "token"}
    (box.work / "vendor").mkdir()
    script = "echo $GITHUB_TOKEN; echo > vendor/new"
    faithful = box.sh(script, imported(box, original), env=env)
    assert (
        faithful.stdout == "\n"
        and not (box.work / "vendor/new").exists()
        and "agentsh" not in faithful.stderr
    )

    as_it_is = box.sh(script, ["--policy", original], env=env)
    assert as_it_is.stdout == "token\n" and (box.work / "vendor/new").exists()
    lint = box.cli("policy", "lint", original)
    for said in (as_it_is.stderr, lint.stdout + lint.stderr):
        assert all(word in said for word in ("`create`", "Curl", "GITHUB_TOKEN", "policy import"))
    assert "agentsh" not in box.run("true", flags=box.policy(original.read_text() + "defaults: {}\n")).stderr
