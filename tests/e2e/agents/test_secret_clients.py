"""Real agents and tools work through a gate that ends TLS. Only codex runs without `./dev test --agents`."""

import json
import shutil

import pytest
import registries
from everyday import TOOL_PATH
from harness import put
from real_agents import AGENTS, DUMMY_KEY, PORT, Island, add_node, alarms, set_up, slow
from servers import overlay
from sites import REAL, bind, stored_bytes

NAMES = [{"name": "model", "match": r"api\.test", "resolve_to": "127.0.0.1"}]


def set_up_with_tls(box, name, certificate, commands):
    agent = set_up(box, name, f"https://api.test:{PORT}")
    (variable,) = (variable for variable, value in agent.env.items() if value == DUMMY_KEY)
    box.env[variable] = REAL
    return agent, Island(box, commands, MOCK_CERTIFICATE=str(certificate), MOCK_KEY=REAL)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "codex" else slow) for name in AGENTS]
)
def test_an_agent_works_and_its_commands_cannot_find_the_key(box, certificate, name):
    pattern = f"{REAL[:10]}[{REAL[10]}]{REAL[11:]}"
    search = f"""env | grep -c '{pattern}'
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -ac '{pattern}'
        grep -rls '{pattern}' {box.root} $(dirname $SSL_CERT_FILE) | wc -l"""
    put(box.work / "search.sh", f"{{ {search}; }} >found")
    agent, island = set_up_with_tls(box, name, certificate, ["sh search.sh", "echo made > made.txt"])
    flags = [*overlay(box, dns_redirects=NAMES), "--secret", "agent", "--task", "go"]
    result = island.run(name, *agent.options, flags=flags)

    assert result.returncode == 0 and (box.work / "made.txt").exists(), result.stderr
    assert (box.work / "found").read_text().split() == ["0"] * 3
    assert {row["status"] for row in box.events(kind="http", operation="POST")} >= {200}
    assert not box.events(kind="http", operation="send") and REAL.encode() not in stored_bytes(box)


@slow
def test_a_secret_can_be_limited_to_the_agent_itself(box, certificate):
    command = f'curl -s -d x -H "x-api-key: $ANTHROPIC_API_KEY" https://api.test:{PORT}/v1/messages >answer'
    agent, island = set_up_with_tls(box, "claude", certificate, [command])
    flags = overlay(box, dns_redirects=NAMES, secrets=[{"name": "agent", "programs": ["agent"]}])
    result = island.run("claude", *agent.options, flags=[*flags, "--task", "go"])

    assert result.returncode == 0 and "`programs`" in (box.work / "answer").read_text(), result.stderr
    assert any("ANTHROPIC_API_KEY" in subject for subject in alarms(box))


JAVA = """class Get { public static void main(String[] url) throws Exception {
    System.out.write(new java.net.URL(url[0]).openStream().readAllBytes()); } }"""
TOOLS = {
    "npm": (registries.NPM, "npm install --silent --no-audit --registry $REGISTRY greeter && npx greeter"),
    "pip": (
        registries.PYPI,
        "pip install -q --target lib -i $REGISTRY/simple greeter && PYTHONPATH=lib lib/bin/greeter",
    ),
    "cargo": (
        registries.CARGO,
        """export CARGO_REGISTRIES_OWN_INDEX=$REGISTRY/git/crates; cargo init -q --vcs none --name user
        echo 'greeter = {version = "1", registry = "own"}' >>Cargo.toml
        echo 'fn main() { greeter::greet() }' >src/main.rs; cargo run -q""",
    ),
    "java": (
        f"echo hello from greeter >$OUTSIDE/page; echo '{JAVA}' >Get.java",
        "java Get.java $REGISTRY/page",
    ),
}


@slow
@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_trusts_the_sessions_ca(box, site, tool):
    add_node(box)
    (box.root / "tmp").mkdir()
    box.env.update(OUTSIDE=str(box.outside), REGISTRY=site.url(""), TMPDIR=str(box.root / "tmp"))
    box.env["PATH"] = ":".join([*map(str, TOOL_PATH), box.env["PATH"]])
    if not shutil.which(tool, path=box.env["PATH"]):
        pytest.skip(f"{tool} is not installed where this user can run it")
    publish, use = TOOLS[tool]
    box.native("bash", "-ec", publish, check=True)
    result = box.sh(use, [*bind(box, site), "--allow", f"api.test:{site.port}"])

    assert result.stdout == "hello from greeter\n", result.stderr
    assert 200 in {row["status"] for row in box.events(kind="http")}


@slow
def test_npm_gets_a_scoped_package_with_the_token_in_npmrc(box, site):
    add_node(box)
    site.demands = f"Bearer {REAL}"
    put(box.home / ".npmrc", f"registry={site.url()}\n//api.test:{site.port}/:_authToken={REAL}\n")
    versions = {"1.2.3": {"name": "@scope/name", "version": "1.2.3"}}
    put(
        box.outside / "@scope/name",
        json.dumps({"name": "@scope/name", "dist-tags": {"latest": "1.2.3"}, "versions": versions}),
    )
    flags = [*overlay(box), "--secret", "npm", "--allow", f"api.test:{site.port}"]
    result = box.sh("npm view @scope/name version; cat ~/.npmrc; env", flags)
    assert result.stdout.startswith("1.2.3\n") and REAL not in result.stdout, result.stderr
