"""--net, --allow, --proxy and --no-gate, the variables that the command sees, and the record."""

import base64
import re
import socket

import pytest
from harness import AGENTTRACE, PYTHON, wait_for
from servers import ADDRESS, Web, overlay

PASSWORD = "correct-horse-battery"
PROXY_NAMES = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]


@pytest.fixture
def web(box):
    (box.outside / "page").write_text("hello\n")
    with Web(box.outside) as server:
        yield server


@pytest.fixture
def upstream(box):
    (box.outside / "page").write_text("hello\n")
    with Web(box.outside, address="127.0.0.3") as server:
        server.url = f"http://me:{PASSWORD}@127.0.0.3:{server.port}"
        yield server


def variables(box, **options):
    return dict(line.split("=", 1) for line in box.run("env", **options).stdout.splitlines())


def statuses(box, urls, flags):
    script = "".join(f"curl -gso /dev/null -w '%{{http_code}} ' '{url}';" for url in urls)
    return box.sh(script, flags=flags).stdout.split()


def state_bytes(box):
    return b"".join(path.read_bytes() for path in box.sessions.rglob("*") if path.is_file())


def test_the_open_default_records_the_host_and_the_bytes_but_no_more(box, web):
    request = f"url = http://Good.Test.:{web.port}/page?mark-of-query\nheader = X-Mark:mark-of-header\n"
    result = box.run("curl", "-sK-", "-w", "%{size_header}", flags=overlay(box), input=request)
    (row,) = box.events(kind="network")
    assert (row["target"], row["decision"], row["errno"]) == (f"good.test:{web.port}", "allow", 0)
    assert row["program"].endswith("/curl")
    body, head_size = result.stdout.split()
    (traffic,) = box.query("SELECT * FROM traffic WHERE seq = ?", row["seq"])
    assert body == "hello" and traffic["received"] == int(head_size) + len("hello\n") and traffic["sent"] > 0
    assert b"mark-of" not in state_bytes(box)


def test_a_name_that_leads_inside_is_answered_with_its_address(box, web):
    flags = ["--allow", f"*.localhost:{web.port}", "--allow", web.port + 1]
    result = box.run("curl", "-s", "--noproxy", "", f"http://app.localhost:{web.port}/", flags=flags)
    assert box.events(rule="internal-address")
    assert re.search(rf"allow with --allow (127.0.0.1|'\[::1\]):{web.port}", result.stderr), result.stderr


def test_the_variables_point_at_this_sessions_gate(box):
    seen = variables(box, env={"npm_config_https_proxy": "http://old.test:1", "TRUST_PROXY": "1"})
    assert {seen[name] for name in [*PROXY_NAMES, "npm_config_https_proxy"]} == {
        f"http://{seen['AGENTTRACE_GATE']}"
    }
    assert seen["NO_PROXY"] == seen["no_proxy"] == "localhost,127.0.0.1,::1"
    assert seen["NODE_USE_ENV_PROXY"] == seen["TRUST_PROXY"] == "1"


def test_an_earlier_sessions_variables_do_not_carry_over(box, web):
    earlier = variables(box, flags=["--allow", "good.test"])
    assert "tunnel" in earlier["GIT_SSH_COMMAND"]
    del earlier["AGENTTRACE_SESSION"]
    later = box.run("curl", "-s", f"http://good.test:{web.port}/page", flags=overlay(box), env=earlier)
    assert later.stdout == "hello\n"
    assert not {*PROXY_NAMES, "AGENTTRACE_GATE", "GIT_SSH_COMMAND"} & set(
        variables(box, flags=["--no-gate"], env=earlier)
    )


def test_a_process_outside_the_session_is_not_served(box, web):
    session = box.spawn(AGENTTRACE, "run", "--", "sh", "-c", "echo $HTTP_PROXY; exec sleep 600")
    result = box.native("curl", "-sx", session.stdout.readline().strip(), f"http://{ADDRESS}:{web.port}/page")
    assert "only the processes of its own session" in result.stdout and not web.seen


@pytest.mark.parametrize(
    "flags, status, words",
    [
        (["--net", "allow"], 78, "empty"),
        (["--net", "none", "--allow", "a.test"], 64, "--net none"),
        (["--allow", "a.test:99999"], 64, "port"),
        (["--allow", "192.0.2"], 64, "IPv4"),
        (["--allow", "192.0.2.0/33"], 64, "prefix"),
        (["--allow", f"https://me:{PASSWORD}@a b/"], 64, "host name"),
        (["--proxy", f"ftp://me:{PASSWORD}@a.test"], 64, "http://"),
        (["--proxy", "http://a.test", "--no-gate"], 64, "--no-gate"),
    ],
)
def test_bad_options_stop_the_run(box, flags, status, words):
    result = box.run("touch", "ran", flags=flags)
    assert result.returncode == status and words in result.stderr and PASSWORD not in result.stderr
    assert not (box.work / "ran").exists()


@pytest.mark.parametrize(
    "value, allowed, refused",
    [
        ("GOOD.Test.:{port}", "a.b.good.test:{port}", "notgood.test:{port}"),
        ("good.test:{port}", "good.test:{port}", "good.test:1"),
        ("*.good.test:{port}", "a.b.good.test:{port}", "good.test:{port}"),
        ("https://good.test:{port}/a?b", "good.test:{port}", "good.test.bad.test:{port}"),
        ("127.0.0.2:{port}", "127.0.0.2:{port}", "127.0.0.4:{port}"),
        ("127.0.0.2/31:{port}", "[::ffff:127.0.0.2]:{port}", "127.0.0.4:{port}"),
    ],
)
def test_allow_covers_what_it_names(box, web, value, allowed, refused):
    urls = [f"http://{host.format(port=web.port)}/page" for host in (allowed, refused)]
    assert statuses(box, urls, [*overlay(box), "--allow", value.format(port=web.port)]) == ["200", "403"]


@pytest.mark.parametrize("policy", ["coding-agent", "observe"])
def test_allow_without_a_port_means_the_webs(box, web, policy):
    redirect = {"name": "to-server", "match": r"good\.test:\d+", "redirect_to": f"{ADDRESS}:{web.port}"}
    flags = ["--policy", policy, *overlay(box, connect_redirects=[redirect]), "--allow", "good.test"]
    urls = [f"http://good.test:{port}/page" for port in (80, 443, 8080)]
    assert statuses(box, urls, flags) == ["200", "200", "403"]


def test_a_flag_beats_the_configured_mode(box, web):
    urls = [f"http://{host}.test:{web.port}/page" for host in ("good", "bad")]
    box.env["AGENTTRACE_NET"] = "open"
    assert statuses(box, urls, [*overlay(box), "--allow", f"good.test:{web.port}"]) == ["200", "403"]


def test_the_agents_configured_base_url_is_on_the_list_unless_there_is_no_network(box, web):
    box.env["ANTHROPIC_BASE_URL"] = f"http://models.test:{web.port}/v1"
    urls = [f"http://{host}.test:{web.port}/page" for host in ("models", "bad")]
    flags = [*overlay(box), "--agent", "claude", "--net"]
    assert statuses(box, urls, [*flags, "allow"]) == ["200", "403"]
    assert statuses(box, urls, [*flags, "none"]) == ["403", "403"]


def test_audit_only_records_and_passes(box, web):
    flags = [*overlay(box), "--audit-only", "--allow", "good.test"]
    assert statuses(box, [f"http://bad.test:{web.port}/page"], flags) == ["200"]
    (row,) = box.events(kind="network", decision="deny")
    assert (row["target"], row["enforced"], row["errno"]) == (f"bad.test:{web.port}", 0, 0)


def test_a_host_can_wait_for_approval(box, web):
    flags = overlay(box, network_rules=[{"name": "ask", "domains": ["good.test"], "decision": "approve"}])
    session = box.spawn(AGENTTRACE, "run", *flags, "--", "curl", "-s", f"http://good.test:{web.port}/page")
    wait_for(lambda: not web.seen and box.cli("approve", "--yes").returncode == 0, "the question")
    assert session.stdout.read() == "hello\n"


@pytest.mark.parametrize("source", ["flag", "HTTPS_PROXY", "AGENTTRACE_PROXY"])
def test_an_upstream_proxy_gets_credentials_that_the_command_never_sees(box, upstream, source):
    flags, env = (["--proxy", upstream.url], {}) if source == "flag" else ([], {source: upstream.url})
    script = """curl -s http://good.test/plain; curl -sp http://good.test:443/page; curl -s http://bad.test/
        env; cat /proc/$PPID/cmdline /proc/$PPID/environ"""
    result = box.sh(script, flags=[*flags, "--allow", "good.test"], env=env)
    token = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
    assert (
        result.stdout.startswith("from upstream\nhello\nagenttrace: ")
        and "--allow\0good.test" in result.stdout
    )
    assert upstream.seen == [
        ("GET", "http://good.test/plain", f"Basic {token}"),
        ("CONNECT", "good.test:443", f"Basic {token}"),
        ("GET", "/page", None),
    ]
    for secret in PASSWORD, token:
        assert secret not in result.stdout + result.stderr and secret.encode() not in state_bytes(box)


def test_the_callers_no_proxy_goes_around_the_upstream(box, web, upstream):
    urls = [f"http://{host}.test:{web.port}/page" for host in ("near", "far")]
    env = {"HTTPS_PROXY": upstream.url, "no_proxy": "other.test, near.test"}
    assert box.run("curl", "-s", *urls, flags=overlay(box), env=env).stdout == "hello\nfrom upstream\n"


def test_a_dead_upstream_is_named(box):
    with socket.socket() as closed:
        closed.bind((ADDRESS, 0))
        proxy = f"{ADDRESS}:{closed.getsockname()[1]}"
        result = box.run("curl", "-si", "http://good.test/", flags=["--proxy", proxy])
    assert " 502 " in result.stdout and f"the upstream proxy {proxy}: Connection refused" in result.stdout
    assert box.events(target="good.test:80")[0]["errno"] == 111


def test_the_user_is_told_why_a_tunnel_through_the_upstream_failed(box):
    """Of a CONNECT that failed, curl shows only the status."""
    with socket.socket() as closed:
        closed.bind((ADDRESS, 0))
        proxy = f"{ADDRESS}:{closed.getsockname()[1]}"
        flags, urls = ["--proxy", f"me:{PASSWORD}@{proxy}"], ["https://good.test/"] * 2
        once, twice = (box.run("curl", "-s", *urls[:count], flags=flags).stderr for count in (1, 2))
        quiet = box.run("curl", "-s", *urls, flags=[*flags, "-q"]).stderr
    reason = f"cannot connect to the upstream proxy {proxy}: Connection refused"
    assert f"a connection failed: {reason}" in once and f"2 connections failed; the last: {reason}" in twice
    assert quiet == "" and PASSWORD not in once


def test_a_server_that_is_down_is_left_to_its_client_to_report(box):
    with socket.socket() as closed:
        closed.bind((ADDRESS, 0))
        result = box.run("curl", "-si", f"http://good.test:{closed.getsockname()[1]}/", flags=overlay(box))
    assert " 502 " in result.stdout and "failed" not in result.stderr


def test_a_dns_failure_is_named(box):
    isolated = [
        "unshare",
        "-rn",
        "sh",
        "-ec",
        'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; exec "$@"',
        "-",
    ]
    if box.native(*isolated, "true").returncode:
        pytest.skip("cannot make a network namespace, in which DNS fails without sending anything")
    result = box.native(*isolated, AGENTTRACE, "run", "--", "curl", "-si", "http://good.test/")
    assert " 502 " in result.stdout and "cannot resolve good.test" in result.stdout


def test_no_gate_resolves_names_at_start_and_warns(box, web):
    script = f"""echo "[$HTTPS_PROXY]"; for address in {ADDRESS} 127.0.0.4; do
        curl -s --resolve good.test:{web.port}:$address http://good.test:{web.port}/page; done"""
    result = box.sh(script, flags=[*overlay(box), "--no-gate", "--allow", f"good.test:{web.port}"])
    assert result.stdout == "[]\nhello\n" and "resolved once" in result.stderr
    assert [row["target"] for row in box.events(kind="network", decision="deny")] == [f"127.0.0.4:{web.port}"]


def test_connect_redirects_apply_to_direct_connections_too(box, web):
    redirect = {"name": "moved", "match": r"127\.0\.0\.4:9", "redirect_to": f"server.test:{web.port}"}
    flags = overlay(box, connect_redirects=[redirect])
    script = "for host in 127.0.0.4 '[::ffff:127.0.0.4]'; do curl -gs --noproxy '*' http://$host:9/page; done"
    assert box.sh(script, flags=flags).stdout == "hello\nhello\n"


@pytest.mark.parametrize("on_failure, status", [("fail_closed", "502"), ("retry_original", "200")])
def test_a_redirect_that_fails(box, web, on_failure, status):
    redirect = {"name": "moved", "match": r"good\.test:.*", "redirect_to_unix": str(box.root / "missing")}
    flags = overlay(box, connect_redirects=[{**redirect, "on_failure": on_failure}])
    assert statuses(box, [f"http://good.test:{web.port}/page"], flags) == [status]


def test_a_thousand_tunnels_at_once_under_a_low_descriptor_limit(box):
    script = """
import os, resource, socket
assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 1024
host, port = os.environ["AGENTTRACE_GATE"].split(":")
server = socket.create_server(("127.0.0.2", 0), backlog=1000)
tunnels = [socket.create_connection((host, int(port))) for _ in range(1000)]
for tunnel in tunnels:
    tunnel.sendall(b"CONNECT 127.0.0.2:%d HTTP/1.1\\r\\n\\r\\n" % server.getsockname()[1])
print(sum(b" 200 " in tunnel.recv(100) for tunnel in tunnels))
"""
    result = box.native("prlimit", "--nofile=1024:", AGENTTRACE, "run", "--", PYTHON, "-c", script)
    assert result.stdout == "1000\n", result.stderr
