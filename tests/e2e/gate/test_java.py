"""JVM programs read no proxy variables, and reach an allowed host all the same."""

import shutil

import pytest
from harness import put
from real_agents import slow
from servers import Web, overlay

CLIENT = """
import java.io.*;
import java.net.*;
import java.net.http.*;

class Client {
    static String fetch(String way, URI uri) throws Exception {
        if (way.equals("url"))
            return new String(uri.toURL().openStream().readAllBytes());
        if (way.equals("client")) {
            var request = HttpRequest.newBuilder(uri).version(HttpClient.Version.HTTP_1_1).build();
            var response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
            return response.statusCode() == 200 ? response.body() : "refused\\n";
        }
        try (var socket = new Socket(uri.getHost(), uri.getPort())) {
            socket.getOutputStream().write("GET /page HTTP/1.0\\r\\n\\r\\n".getBytes());
            return new String(socket.getInputStream().readAllBytes()).split("\\r\\n\\r\\n")[1];
        }
    }

    public static void main(String[] urls) throws Exception {
        for (String url : urls)
            for (String way : new String[] {"url", "client", "socket"})
                try {
                    System.out.print(fetch(way, URI.create(url)));
                } catch (IOException error) {
                    System.out.println("refused");
                }
    }
}
"""


def options(box, flags=(), **env):
    return box.sh('printf %s "${JAVA_TOOL_OPTIONS-unset}"', flags=flags, env=env).stdout


def test_options_follow_the_users_own_and_do_not_outlive_the_session(box):
    assert options(box) == "unset"
    given = options(box, ["--allow", "good.test"], JAVA_TOOL_OPTIONS="-Xmx1g")
    assert given.startswith("-Xmx1g ") and "-Dhttps.proxyHost=127.0.0.1" in given
    assert options(box, JAVA_TOOL_OPTIONS=given, AGENTTRACE_GATE="127.0.0.1:1") == "-Xmx1g"


@slow
def test_java_reaches_an_allowed_host_and_no_other(box):
    if not shutil.which("javac"):
        pytest.skip("no JDK is installed")
    put(box.outside / "page", "hello\n")
    put(box.work / "Client.java", CLIENT)
    with Web(box.outside) as web:
        urls = [f"http://{host}.test:{web.port}/page" for host in ("good", "bad")]
        flags = [*overlay(box), "--allow", f"good.test:{web.port}"]
        # A Socket asks the name server before it hands the name to a proxy.
        result = box.run("java", "-Djdk.net.hosts.file=/etc/hosts", "Client.java", *urls, flags=flags)
    assert result.stdout == "hello\n" * 3 + "refused\n" * 3, result.stderr
    assert {row["target"] for row in box.events(decision="deny")} == {f"bad.test:{web.port}"}
