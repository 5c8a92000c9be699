"""Real clients reach an allowed server through the gate, and are refused another."""

import json
import shutil

import pytest
from harness import AGENTTRACE, PYTHON, wait_for
from servers import Ssh, Web, make_certificate, overlay


@pytest.fixture
def site(box):
    (box.outside / "page").write_text("hello\n")
    return box.outside


@pytest.fixture
def web(site):
    with Web(site) as server:
        yield server


@pytest.fixture
def secure(box, site):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    certificate = str(make_certificate(box.outside / "test.crt", "good.test", "www.good.test", "bad.test"))
    box.env.update(CURL_CA_BUNDLE=certificate, SSL_CERT_FILE=certificate, GIT_SSL_CAINFO=certificate)
    with Web(site, certificate) as server:
        yield server


@pytest.fixture
def repository(box):
    path = box.outside / "repo"
    box.native("git", "init", "-q", path, check=True)
    (path / "file").write_text("cloned\n")
    box.native("sh", "-ec", "git add file; git commit -qm one; git update-server-info", cwd=path, check=True)
    return path


def allow_good(box, server):
    return [*overlay(box), "--allow", f"good.test:{server.port}"]


def assert_good_and_bad(box, server, program=None):
    rows = box.events(kind="network", operation="connect")
    good = [row for row in rows if row["target"] == f"good.test:{server.port}"]
    bad = [row for row in rows if row["target"] == f"bad.test:{server.port}"]
    assert {(row["decision"], row["errno"]) for row in good} == {("allow", 0)}
    assert {(row["decision"], row["errno"]) for row in bad} == {("deny", 13)}
    if program:
        assert all(program in row["program"] for row in good + bad)


def test_curl_over_http_gets_a_refusal_that_explains_itself(box, web):
    result = box.run(
        *["curl", "-sw", "%{http_code} %{num_connects}\n"],
        *[f"http://{host}.test:{web.port}/page" for host in ("good", "bad", "www.good")],
        flags=allow_good(box, web),
    )
    assert_good_and_bad(box, web, "curl")
    (denial,) = box.events(kind="network", decision="deny")
    assert result.stdout.startswith("hello\n200 1\n") and result.stdout.endswith("403 0\nhello\n200 0\n")
    assert f'"{denial["rule"]}"' in result.stdout
    assert f"--allow bad.test:{web.port}" in result.stdout
    assert len(web.seen) == 2


@pytest.mark.parametrize("way", ["", '--socks5-hostname "$AGENTTRACE_GATE"'], ids=["connect", "socks5"])
def test_curl_over_https(box, secure, way):
    script = f"for h in good bad; do curl -s {way} https://$h.test:{secure.port}/page || echo refused; done"
    assert box.sh(script, flags=allow_good(box, secure)).stdout == "hello\nrefused\n"
    assert_good_and_bad(box, secure, "curl")


def test_a_large_upload_comes_back_whole(box, web):
    script = f"""head -c 5000000 /dev/urandom >sent
    curl -s --data-binary @sent http://good.test:{web.port}/ | cmp - sent && echo same"""
    assert box.sh(script, flags=allow_good(box, web)).stdout == "same\n"


def test_a_tls_hello_for_another_name_closes_the_tunnel(box, secure):
    script = f"""for h in www.good bad; do
        curl -s --connect-to ::good.test: https://$h.test:{secure.port}/page || echo closed; done"""
    assert box.sh(script, flags=allow_good(box, secure)).stdout == "hello\nclosed\n"
    assert [row["target"] for row in box.events(kind="network", decision="deny")] == [
        f"bad.test:{secure.port}"
    ]
    assert len(secure.seen) == 1


def test_urllib(box, secure):
    script = f"""
import urllib.request
for host in "good", "bad":
    try:
        print(urllib.request.urlopen(f"https://{{host}}.test:{secure.port}/page").read().decode(), end="")
    except OSError as error:
        print(error)
"""
    good, bad = box.run(PYTHON, "-c", script, flags=allow_good(box, secure)).stdout.splitlines()
    assert good == "hello" and "403 Forbidden" in bad
    assert_good_and_bad(box, secure, "python")


def test_git_over_https(box, secure, repository):
    script = f"for h in good bad; do git clone -q https://$h.test:{secure.port}/repo/.git $h; done"
    result = box.sh(script, flags=allow_good(box, secure))
    assert (box.work / "good/file").read_text() == "cloned\n"
    assert "403" in result.stderr and not (box.work / "bad").exists()
    assert_good_and_bad(box, secure, "git")


def test_npm(box, secure, site):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    versions = {"1.2.3": {"name": "thing", "version": "1.2.3"}}
    (site / "thing").write_text(
        json.dumps({"name": "thing", "dist-tags": {"latest": "1.2.3"}, "versions": versions})
    )
    script = f"""for h in good bad; do
        npm view thing version --no-update-notifier --cafile "$SSL_CERT_FILE" \
            --fetch-retries 0 --registry https://$h.test:{secure.port}/
    done"""
    result = box.sh(script, flags=allow_good(box, secure))
    assert result.stdout == "1.2.3\n" and "403" in result.stderr, result.stderr
    assert_good_and_bad(box, secure, "node")


def test_ssh_looking_at_a_private_key_is_no_news_once_it_has_the_agent(box):
    if not shutil.which("ssh"):
        pytest.skip("ssh is not installed")
    key = box.home / ".ssh/id_ed25519"
    box.native("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key, check=True)
    script = f"ssh -F none -i {key} -o ProxyCommand=true good.test; true"
    flags = ["--with", "ssh-agent", "--fail-on", "finding"]
    result = box.sh(script, flags=flags)
    assert result.returncode == 0 and "nothing denied" in result.stderr, result.stderr
    assert {row["decision"] for row in box.events(target=key)} == {"deny"}
    assert "load it with ssh-add" in box.cli("why", key).stdout
    assert "allow with --with ssh-agent" in box.sh(script).stderr
    assert box.sh(f"cat {key}; true", flags=flags).returncode == 1


def test_git_over_ssh_with_the_agents_key(box, repository):
    paramiko = pytest.importorskip("paramiko")
    key, agent = box.home / ".ssh/id_ed25519", box.root / "agent"
    box.native("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key, check=True)
    box.spawn("ssh-agent", "-Da", agent)
    box.env["SSH_AUTH_SOCK"] = str(agent)
    wait_for(lambda: box.native("ssh-add", key).returncode == 0)
    box.env["GIT_SSH_COMMAND"] = "ssh -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    with Ssh(paramiko, repository) as server:
        script = f"for h in good bad; do git clone -q ssh://git@$h.test:{server.port}/repo $h; done"
        result = box.sh(script, flags=[*allow_good(box, server), "--with", "ssh-agent"])
    assert (box.work / "good/file").read_text() == "cloned\n", result.stderr
    assert f"--allow bad.test:{server.port}" in result.stderr and not (box.work / "bad").exists()
    assert_good_and_bad(box, server)


def test_tunnel_works_under_strict_and_only_in_a_session(box, web):
    request = "GET /page HTTP/1.0\r\n\r\n"
    command = [AGENTTRACE, "tunnel", "good.test", web.port]
    inside = box.run(*command, flags=["--policy", "strict", *allow_good(box, web)], input=request)
    assert inside.stdout.endswith("hello\n"), inside.stderr
    outside = box.native(*command, input=request)
    assert outside.returncode == 1 and "inside a session" in outside.stderr
