"""With an allow-list, going around the gate reaches only listed addresses and the session's own servers."""

import errno
import select
import socket

import pytest
from harness import PYTHON, program
from servers import ADDRESS, Web, bound

WAYS = ["tcp-connect", "tcp-fastopen-sendto", "tcp-fastopen-sendmsg", "tcp-fastopen-sendmmsg"]
WAYS += ["udp-connect", "udp-sendto", "udp-sendmsg", "udp-sendmmsg", "udp-unspec-sendto"]
MODES = {
    "open": [],
    "allow": ["--allow", "good.test"],
    "none": ["--net", "none"],
    "strict": ["--policy", "strict"],
}


def is_reached(server):
    return bool(select.select([server], [], [], 0)[0])


@pytest.mark.parametrize("way", WAYS)
def test_direct_traffic_reaches_only_listed_addresses(box, way):
    kind = socket.SOCK_STREAM if way.startswith("tcp") else socket.SOCK_DGRAM
    spellings = ["127.0.0.1", "0.0.0.0"] + ([] if "unspec" in way else ["::ffff:127.0.0.1", "::ffff:0.0.0.0"])
    with bound(kind) as control, bound(kind) as listed, bound(kind) as unlisted:

        def script(*servers):
            ports = [server.getsockname()[1] for server in servers]
            return ";".join(f"{program('reach')} {way} {to} {port}" for port in ports for to in spellings)

        native = box.native("sh", "-c", script(control)).stdout.split()
        if native != ["0"] * len(spellings):
            pytest.skip(f"this kernel lacks IPv6 or this way to send: {native}")
        result = box.sh(script(listed, unlisted), flags=["--allow", f"127.0.0.1:{listed.getsockname()[1]}"])
        assert result.stdout.split() == native + [str(errno.EACCES)] * len(spellings)
        assert is_reached(listed) and not is_reached(unlisted)
        targets = [row["target"] for row in box.events(kind="network", decision="deny")]
        assert targets == [f"127.0.0.1:{unlisted.getsockname()[1]}"] * len(spellings)


def test_curl_cannot_skip_the_proxy(box):
    (box.outside / "page").write_text("hello\n")
    with Web(box.outside) as listed, Web(box.outside) as unlisted:
        urls = [f"http://{ADDRESS}:{server.port}/page" for server in (listed, unlisted)]
        result = box.run("curl", "-s", "--noproxy", "*", *urls, flags=["--allow", f"{ADDRESS}:{listed.port}"])
    assert (result.stdout, result.returncode, unlisted.seen) == ("hello\n", 7, [])
    (row,) = box.events(kind="network", decision="deny")
    assert (row["target"], row["errno"]) == (f"{ADDRESS}:{unlisted.port}", errno.EACCES)


@pytest.mark.parametrize("value", ["{port}", "localhost:{port}"])
def test_a_port_on_localhost_can_be_allowed(box, value):
    (box.outside / "page").write_text("hello\n")
    with Web(box.outside, address="127.0.0.1") as web:
        script = f"for skip in '*' ''; do curl -s --noproxy \"$skip\" http://localhost:{web.port}/page; done"
        assert box.sh(script, flags=["--allow", value.format(port=web.port)]).stdout == "hello\nhello\n"
        assert "hello" not in box.sh(script, flags=["--allow", "good.test"]).stdout


def test_the_gates_port_is_no_way_out_for_datagrams(box):
    script = f"{program('reach')} udp-sendto 127.0.0.1 ${{AGENTTRACE_GATE#*:}}"
    assert box.sh(script, flags=["--net", "none"]).stdout == f"{errno.EACCES}\n"


def test_other_families_that_reach_a_network_are_refused(box):
    script = """
import socket
socket.socket(socket.AF_NETLINK, socket.SOCK_RAW).bind((0, 0))
for family in socket.AF_VSOCK, socket.AF_TIPC, socket.AF_PACKET:
    try:
        socket.socket(family, socket.SOCK_DGRAM)
    except OSError as error:
        print(error.errno)
"""
    assert (
        box.run(PYTHON, "-c", script, flags=["--allow", "good.test"]).stdout.split()
        == [str(errno.EACCES)] * 3
    )
    assert len(box.events(kind="network", decision="deny")) == 3
    box.run(PYTHON, "-c", script)
    assert not box.events(kind="network", decision="deny")


def test_socketpairs_and_asyncio_work_without_a_network(box):
    script = """
import asyncio, socket
left, right = socket.socketpair()
left.sendall(b"pair")
async def main():
    server = await asyncio.start_server(lambda _, writer: writer.write(b"loop"), "127.0.0.1", 0)
    reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname())
    print(right.recv(4).decode(), (await reader.read(4)).decode())
asyncio.run(main())
"""
    assert box.run(PYTHON, "-c", script, flags=["--net", "none"]).stdout == "pair loop\n"
    assert not box.events(kind="network", decision="deny")


@pytest.mark.parametrize("mode", MODES)
def test_the_sessions_own_server_is_reachable_directly_and_through_the_gate(box, mode):
    (box.work / "page").write_text("hello\n")
    script = """
import http.server, socketserver, subprocess, threading
server = socketserver.TCPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for host in "localhost", "127.0.0.1", "0.0.0.0":
    for skip in "*", "":
        subprocess.run(["curl", "-s", "--noproxy", skip, f"http://{host}:{server.server_address[1]}/page"])
"""
    assert box.run(PYTHON, "-c", script, flags=MODES[mode]).stdout == "hello\n" * 6
