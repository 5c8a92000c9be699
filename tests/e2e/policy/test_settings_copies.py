"""A settings file that may hold a token is read through a copy without it."""

import json
import shutil

import pytest
from harness import PYTHON, put
from real_agents import require_user_namespaces

TOKEN = "hush-correct-horse"
HARMLESS = "registry=https://registry.test/\n"
WITH_TOKEN = f"{HARMLESS}//registry.test/:_authToken={TOKEN}\n"
YAML = f"storeDir: kept\ncacheFolder: kept\nchannels: [kept]\nBUNDLE_PATH: kept\ngem: kept\nother: {TOKEN}\n"
FILES = {
    "npm": {
        ".npmrc": f"cache=kept\nother={TOKEN}",
        ".config/pnpm/rc": f"store-dir=kept\nother={TOKEN}",
        ".config/pnpm/config.yaml": YAML,
        ".yarnrc.yml": YAML,
        ".yarnrc": f"cache-folder kept\nother {TOKEN}",
        ".bunfig.toml": f"logLevel = 'kept'\nother = '{TOKEN}'",
    },
    "pypi": {
        ".config/pip/pip.conf": f"[global]\nindex-url = https://me:{TOKEN}@kept.test",
        ".config/uv/uv.toml": f"index-url = 'https://me:{TOKEN}@kept.test'",
        ".condarc": YAML,
    },
    "cargo": {".cargo/config.toml": f"[registry]\ndefault = 'kept'\ntoken = '{TOKEN}'"},
    "go": {".config/go/env": f"GOPROXY=https://me:{TOKEN}@kept.test"},
    "maven": {
        ".m2/settings.xml": f"<settings><offline>kept</offline><other>{TOKEN}</other></settings>",
        ".gradle/gradle.properties": f"org.gradle.console=kept\nother={TOKEN}",
    },
    "ruby": {".bundle/config": YAML, ".gemrc": YAML},
    "nuget": {
        ".nuget/NuGet/NuGet.Config": "<configuration><packageSources>"
        f"<add key='a' value='https://me:{TOKEN}@kept.test'/></packageSources></configuration>"
    },
}


@pytest.fixture
def npmrc(box):
    put(box.home / ".npmrc", WITH_TOKEN)
    return box.home / ".npmrc"


def is_copy(text):
    return HARMLESS in text and TOKEN not in text


@pytest.mark.parametrize("bundle", FILES)
def test_each_file_has_a_copy_and_a_bundle_that_opens_it(box, bundle):
    files = FILES[bundle]
    for name, text in files.items():
        put(box.home / name, text)
    paths = [box.home / name for name in files]
    copies = box.run("cat", *paths).stdout
    assert copies.count("kept") == copies.count(f"The {bundle} bundle") == len(files) and TOKEN not in copies
    report = json.loads(box.cli("report", "--format", "json").stdout)
    assert (report["denials"], report["findings"]) == ([], [])
    assert box.cli("replay", "--policy", "coding-agent").returncode == 0
    assert box.run("cat", *paths, flags=["--with", bundle]).stdout == "".join(files.values())


def test_no_other_way_leads_to_the_real_file(box, npmrc):
    script = (
        "ln -s ~/.npmrc link; cat link; cat /dev/stdin <link; (cat <>link); ln ~/.npmrc hard; mv ~/.npmrc ."
    )
    printed = box.sh(f"{script}; echo x >>link; cat hard .npmrc").stdout
    assert is_copy(printed) and printed.count(HARMLESS) == 2
    assert npmrc.read_text() == WITH_TOKEN


def test_the_copy_behaves_like_a_file_that_is_open_for_reading(box, npmrc):
    script = """import os, sys
fd = os.open(sys.argv[1], os.O_RDONLY)
print(os.get_inheritable(fd), os.fstat(fd).st_size == len(os.read(fd, 9999)))
os.write(fd, b"x")"""
    result = box.run(PYTHON, "-c", script, npmrc)
    assert result.stdout == "False True\n" and "PermissionError" in result.stderr


def test_a_file_that_is_a_symlink_into_a_repository(box):
    put(box.work / "npmrc", WITH_TOKEN)
    (box.home / ".npmrc").symlink_to(box.work / "npmrc")
    assert is_copy(box.sh("cat ~/.npmrc").stdout)
    assert box.sh("git init -q && git add npmrc").returncode != 0, "git would commit the copy"


def test_a_denial_of_the_users_own_and_strict_give_no_copy(box, npmrc):
    for flags in (["--deny", npmrc], ["--policy", "strict"]):
        result = box.run("cat", npmrc, flags=flags)
        assert (result.returncode, result.stdout) == (1, "")


def test_a_file_that_cannot_be_parsed_stays_closed(box):
    put(box.home / ".m2/settings.xml", f"<settings><password>{TOKEN}")
    result = box.sh("cat ~/.m2/settings.xml")
    assert result.stdout == "" and "--with maven" in result.stderr


def test_inside_a_sandbox_that_shows_nothing_but_the_file(box, npmrc):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    require_user_namespaces(box)
    sandbox = "bwrap --unshare-all --ro-bind / / --tmpfs /tmp --dev /dev --proc /proc"
    result = box.sh(f"{sandbox} --tmpfs ~/.. --ro-bind ~ ~ --chdir / cat ~/.npmrc", flags=["--nested"])
    assert is_copy(result.stdout), result.stderr


def test_audit_only_gives_the_real_file_and_reports_a_token(box, npmrc):
    for text, status in ((WITH_TOKEN, 1), (HARMLESS, 0)):
        npmrc.write_text(text)
        result = box.run("cat", npmrc, flags=["--audit-only", "--fail-on", "finding"])
        assert (result.stdout, result.returncode) == (text, status)


def test_fast_gives_no_token_and_loses_no_setting(box, npmrc):
    def read(text):
        npmrc.write_text(text)
        result = box.run("cat", npmrc, flags=["--fast"])
        return result.stdout, "--fast has no effect" not in result.stderr

    if "Landlock ABI" in box.run("true", flags=["--fast"]).stderr:
        pytest.skip("the kernel lacks Landlock")
    assert read(HARMLESS) == (HARMLESS, True)
    assert read(f"_auth={TOKEN}\n") == ("", True)
    text, fast = read(WITH_TOKEN)
    assert is_copy(text) and not fast
