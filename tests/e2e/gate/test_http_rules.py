"""http_rules, and rules with `after`, in a running session."""

import re

import pytest
from background import finish, start
from harness import AGENTTRACE, PYTHON, SOURCE, program, put, wait_for
from servers import ADDRESS, overlay
from sites import REAL, make_remote, stored_bytes

STATUS = "curl -s -o /dev/null -w '%{http_code} ' --path-as-is"
RULES = [
    {
        "name": "read-only",
        "domains": ["api.test"],
        "methods": ["GET"],
        "paths": ["/open/**"],
        "decision": "allow",
    },
    {"name": "rest", "domains": ["api.test"], "decision": "deny"},
]


@pytest.fixture(params=["site", "plain"])
def server(request):
    return request.getfixturevalue(request.param)


def statuses(box, *requests, flags=(), rules=RULES):
    script = "; ".join(f"{STATUS} {request}" for request in requests)
    return box.sh(script, [*overlay(box, http_rules=rules), *flags]).stdout.split()


def paths(server):
    return [request.path for request in server.seen]


def test_ssh_to_a_host_with_rules_fails_and_the_user_is_told_why(box, plain):
    script = f"printf 'SSH-2.0-client\\r\\n' | {AGENTTRACE} tunnel api.test {plain.port}"
    result = box.sh(script, overlay(box, http_rules=RULES))
    reason = f"api.test:{plain.port} is under http_rules, and the client did not speak HTTP"
    assert reason in result.stderr and reason in box.cli("why", "api.test").stdout and not plain.seen


def test_method_and_path_are_judged_and_no_spelling_gets_round(box, server):
    closed = [
        "/shut",
        "/open/../shut",
        "/open/%2e%2e/shut",
        "/open%2f..%2fshut",
        "/open/..;/shut",
        "/open/..%5cshut",
    ]
    requests = [*(f"'{server.url(path)}'" for path in closed), f"-X DELETE {server.url('/open/a')}"]
    requests.append(f"-H 'X-HTTP-Method-Override: DELETE' {server.url('/open/a')}")
    assert statuses(box, *requests) == ["403"] * len(requests) and not server.seen

    allowed = [server.url(path) for path in ("/open/a", "/shut/../open/b", "/open/@scope%2fname")]
    assert statuses(box, *allowed, server.url("/shut", "other.test")) == ["200"] * 4
    assert paths(server) == ["/open/a", "/open/b", "/open/@scope%2fname", "/shut"]


def test_a_differing_host_does_not_get_round(box, server):
    assert statuses(box, f"-H 'Host: other.test' {server.url('/shut')}") == ["403"]
    assert statuses(box, f"-H 'Host: other.test' {server.url('/open/a')}") == ["200"]
    assert server.seen[0].headers["Host"] == f"api.test:{server.port}"


def test_a_host_field_does_not_lead_into_a_ruled_site(box, plain):
    statuses(box, f"-H 'Host: api.test' {plain.url('/shut', 'other.test')}")
    assert plain.seen[0].headers["Host"] == f"other.test:{plain.port}"


@pytest.mark.parametrize("way", ["--noproxy '*'", "-p", "-x socks5://$AGENTTRACE_GATE"])
def test_no_way_to_the_server_bypasses_the_rules(box, server, way):
    def both(host):
        start = f"{way} -k --resolve {host}:{server.port}:{ADDRESS} -H 'Host: api.test'"
        return [f"{start} {server.url(path, host)}" for path in ("/shut", "/open/a")]

    assert statuses(box, *both("api.test"), *both(ADDRESS)) == ["403", "200"] * 2
    assert paths(server) == ["/open/a"] * 2


def test_a_direct_client_is_believed_only_about_a_real_neighbour(box, site):
    other = [{"name": "elsewhere", "match": r"far\.test", "resolve_to": "127.0.0.3"}]
    other.append({"name": "test-names", "match": r".*\.test", "resolve_to": ADDRESS})
    direct = [
        f"{STATUS} --noproxy '*' -k --resolve {host}:{site.port}:{ADDRESS} {site.url('/shut', host)}"
        for host in ("far.test", "other.test")
    ]
    assert box.sh("; ".join(direct), overlay(box, http_rules=RULES, dns_redirects=other)).stdout == "403 200 "


def test_fields_that_connection_names_are_dropped(box, plain):
    box.sh(f"curl -H 'Connection: X-Hop' -H 'X-Hop: 1' -H 'X-Kept: 1' {plain.url()}", overlay(box))
    assert "X-Hop" not in str(plain.seen[0].headers) and plain.seen[0].headers["X-Kept"]


def test_the_record_and_its_readers(box, site):
    put(
        box.work / "request",
        f'url = "{site.url(f"/open/{REAL}?private-query")}"\nrequest = GET\ndata = private-body\n',
    )
    statuses(box, "-K request", f"-X PUT {site.url('/shut')}")
    host = f"api.test:{site.port}"
    rows = [(row["operation"], row["target"], row["rule"], row["status"]) for row in box.events(kind="http")]
    assert rows == [("GET", f"{host}/open/<masked>", "read-only", 200), ("PUT", f"{host}/shut", "rest", None)]
    assert not re.search(b"private-query|private-body|" + REAL.encode(), stored_bytes(box))

    assert "http_rules: [{name: allow-request" in box.cli("why").stdout
    assert box.cli("replay").returncode == 0
    assert f"{host}/shut" in box.cli("replay", "--policy", "coding-agent").stdout
    learned = box.cli("learn").stdout
    assert "/open/*" in learned and "agenttrace-scratch" not in learned
    check = ["policy", "check", *overlay(box, http_rules=RULES)]
    assert [box.cli(*check, method, site.url("/open/a")).returncode for method in ("GET", "PUT")] == [0, 1]


def test_audit_only_lets_a_request_pass(box, site):
    assert statuses(box, site.url("/shut"), flags=["--audit-only"]) == ["200"]
    assert [(row["decision"], row["enforced"]) for row in box.events(kind="http")] == [("deny", 0)]


def answer(box, word):
    wait_for(lambda: box.cli("approve", word).returncode == 0, "a question")


@pytest.mark.parametrize("word, status", [("--yes", "200 "), ("--no", "403 ")])
def test_a_request_can_wait_for_approval(box, site, word, status):
    rules = [{"name": "ask", "domains": ["api.test"], "decision": "approve"}]
    process = start(box, f"{STATUS} {site.url()}", overlay(box, http_rules=rules))
    answer(box, word)
    assert finish(process)[1] == status and len(site.seen) == (word == "--yes")


def test_the_manuals_fetch_only_git(box, site):
    example = re.search(
        r"```yaml\n(version: 1\nname: fetch-only-git.*?)```",
        (SOURCE / "docs/reference/gate.md").read_text(),
        re.S,
    )[1]
    put(box.root / "fetch-only.yaml", example.replace("git.example.com", "api.test"))
    flags = [*overlay(box), "--overlay", box.root / "fetch-only.yaml"]
    log = make_remote(box, site)

    assert "403" in box.run("git", "push", "origin", "main", flags=flags).stderr and not log()
    box.run(
        "git", "push", "origin", "main", flags=overlay(box), env={"GIT_SSL_CAINFO": box.env["SSL_CERT_FILE"]}
    )
    result = box.sh(f"git clone -q {site.url('/git/repo.git')} copy && git -C copy log --format=%s", flags)
    assert result.stdout == "one\n", result.stderr


def after_dotenv(box, decision, **more):
    put(box.work / ".env", "private\n")
    dotenv = {"name": "dotenv", "paths": ["**/.env"], "operations": ["read"], "decision": "audit"}
    shut = {"name": "shut", "domains": ["*"], "after": "dotenv", "decision": decision}
    return overlay(box, **{"file_rules": [dotenv], "network_rules": [shut], **more})


def test_reading_a_file_closes_the_network(box, plain):
    both = f"{STATUS} {plain.url()}; {STATUS} --noproxy '*' {plain.url(host=ADDRESS)}"
    result = box.sh(
        f"{both}; cat missing/.env; {both}; cat .env >/dev/null; {both}", after_dotenv(box, "deny")
    )
    assert result.stdout.split() == ["200"] * 4 + ["403", "000"] and len(plain.seen) == 4
    assert box.cli("replay").returncode == 0


# Opens a way to the server's echo, then sends it a file's contents.
TUNNEL = """
import os, socket, sys
way, address, port, name = sys.argv[1:]
gate = os.environ["AGENTTRACE_GATE"].split(":")
line = socket.create_connection((address, port) if way == "direct" else gate)
if way != "direct":
    line.sendall(f"CONNECT api.test:{port} HTTP/1.1\\r\\n\\r\\n".encode())
    line.recv(999)
stream = line.makefile("rw")
print("GET /socket HTTP/1.1\\r\\nUpgrade: websocket\\r\\nConnection: upgrade\\r", file=stream)
print("Authorization: end\\r\\n\\r", file=stream, flush=True)
while stream.readline() != "end\\n":
    pass
try:
    line.sendall(open(name, "rb").read())
    print(stream.readline().strip() or "cut")
except OSError:
    print("cut")
"""


@pytest.mark.parametrize("way", ["tunnel", "direct"])
def test_an_open_connection_is_cut_before_a_byte_leaves(box, plain, way):
    put(box.work / "other", "public\n")
    for name, result in ("other", "public\n"), (".env", "cut\n"):
        assert (
            box.run(
                PYTHON, "-c", TUNNEL, way, ADDRESS, plain.port, name, flags=after_dotenv(box, "deny")
            ).stdout
            == result
        )
    assert plain.lines == [b"public\n"] and box.events(rule="shut", decision="deny")


def test_an_open_websocket_is_cut_by_an_http_rule(box, plain):
    rules = [{"name": "shut", "domains": ["api.test"], "after": "dotenv", "decision": "deny"}]
    flags = after_dotenv(box, "deny", network_rules=[], http_rules=rules)
    assert box.run(PYTHON, "-c", TUNNEL, "tunnel", ADDRESS, plain.port, ".env", flags=flags).stdout == "cut\n"
    assert not plain.lines and len(plain.seen) == 1


@pytest.mark.parametrize("word, result", [("--yes", "private\n"), ("--no", "cut\n")])
def test_an_open_tunnel_waits_for_approval(box, plain, word, result):
    put(box.work / "tunnel.py", TUNNEL)
    process = start(
        box, f"{PYTHON} tunnel.py tunnel {ADDRESS} {plain.port} .env", after_dotenv(box, "approve")
    )
    answer(box, word)
    assert finish(process)[1] == result and len(plain.lines) == (word == "--yes")


def test_a_request_can_wake_a_rule_and_is_itself_answered(box, site):
    rules = [{"name": "private", "domains": ["api.test"], "paths": ["/private"], "decision": "audit"}]
    flags = overlay(
        box,
        http_rules=rules,
        network_rules=[{"name": "shut", "domains": ["*"], "after": "private", "decision": "deny"}],
    )
    urls = " ".join(site.url(path) for path in ("/a", "/private", "/b"))
    assert box.sh(f"curl -s {urls}", flags).stdout == "ok\nok\n" and paths(site) == ["/a", "/private"]


def test_direct_clients_are_told_apart_where_sockets_cannot_be_duplicated(box, site, plain):
    direct = [
        f"--noproxy '*' -k {server.url(path, ADDRESS)}"
        for server in (site, plain)
        for path in ("/open/a", "/shut")
    ]
    script = "; ".join(f"{STATUS} {request}" for request in direct)
    argv = [
        program("without"),
        "pidfd_getfd",
        AGENTTRACE,
        "run",
        *overlay(box, http_rules=RULES),
        "sh",
        "-c",
        script,
    ]
    assert box.native(*argv).stdout.split() == ["200", "403"] * 2
