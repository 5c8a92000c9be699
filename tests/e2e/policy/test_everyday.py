"""Everyday work under the default policy meets no denial."""

import shutil

import pytest
from harness import IS_ROOT, PYTHON, put
from real_agents import Island, add_node, require_user_namespaces, slow


def require(box, name):
    if not shutil.which(name, path=box.env["PATH"]):
        pytest.skip(f"{name} is not installed where this user can run it")


def succeeds(box, result, printed):
    assert result.returncode == 0, result.stderr
    assert printed in result.stdout
    assert [(row["operation"], row["target"], row["rule"]) for row in box.events(decision="deny")] == []


def test_npm_installs_a_local_package(box):
    add_node(box)
    require(box, "npm")
    scripts = {"postinstall": "touch built"}
    put(box.outside / "greeter/package.json", {"name": "greeter", "version": "1.0.0", "scripts": scripts})
    put(box.outside / "greeter/index.js", "module.exports = 'hello from greeter'")
    put(box.work / "package.json", {"name": "app", "version": "1.0.0"})
    install = f"npm pack {box.outside}/greeter && npm install --offline ./greeter-*.tgz"
    script = f"{install} && node -p 'require(`greeter`)'"
    succeeds(box, Island(box).run("sh", "-c", script), "hello from greeter")


def test_cmake_builds(box):
    require(box, "cmake")
    put(
        box.work / "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(p p.c)\n",
    )
    put(box.work / "p.c", '#include <stdio.h>\nint main(void) { puts("built and ran"); }\n')
    succeeds(box, box.sh("cmake -B build && cmake --build build && build/p"), "built and ran")


def served(client):
    """A script that runs `client` while a development server is up on port 8000."""
    ready = "until curl -so /dev/null http://localhost:8000; do sleep 0.05; done"
    return (
        f"{PYTHON} -m http.server 8000 --bind 127.0.0.1 & {ready}; {client}; status=$?; kill $!; exit $status"
    )


def test_development_server_answers_its_client(box):
    put(box.work / "index.html", "served")
    succeeds(box, Island(box).run("sh", "-c", served("curl -sS http://localhost:8000")), "served")


@slow
def test_headless_chromium_renders_a_page(box):
    require(box, "chromium")
    require_user_namespaces(box)
    put(box.work / "index.html", "<body><script>document.write('sum ' + (40 + 2))</script>")
    sandbox = "--no-sandbox" if IS_ROOT else ""  # Chromium's sandbox refuses to start as root.
    quiet = "--disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    browser = f"chromium --headless {sandbox} {quiet} --dump-dom http://localhost:8000"
    succeeds(box, Island(box).run("sh", "-c", served(browser), flags=["--nested"]), "sum 42")
