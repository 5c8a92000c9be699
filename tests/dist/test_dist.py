"""What is installed and packaged, and that manuals and completions keep step with --help."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", SOURCE / "build"))

BASH = """source "$1"; read -ra COMP_WORDS <<<"$2"; [[ $2 == *' ' ]] && COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _agenttrace; printf '%s\\n' "${COMPREPLY[@]}"
"""

# zsh completes only in its line editor, so it gets a terminal, and a compadd that reports the matches.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath=(${(q)1:h} \$fpath); autoload compinit; compinit -uD
compadd() {
    [[ \" \$* \" == *' -'[OAD]' '* ]] && { builtin compadd \"\$@\"; return }
    local -a found; builtin compadd -O found \"\$@\"; print -rl -- \$found >>${(q)3}; builtin compadd \"\$@\"
}
finish() { exit }; comppostfuncs=(finish)"
zpty -wn shell "$2"$'\t'
while zpty -r shell line; do :; done
cat $3
"""


def output(*argv, **options):
    done = subprocess.run(
        [str(word) for word in argv], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", path)
    return path


@pytest.fixture(scope="module")
def commands(prefix):
    """Each command's long options, as --help lists them."""
    binary = prefix / "bin/agenttrace"
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", output(binary, "--help").split("Commands:")[1], re.M)
    assert {"run", "policy check"} <= set(names)
    return {
        name: set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", output(binary, *name.split(), "--help"), re.M))
        for name in names
    }


@pytest.fixture(params=["bash", "zsh", "fish"])
def complete(request, prefix, tmp_path):
    """What a shell offers at the end of a line."""
    need(request.param)
    (tmp_path / ".local/state/agenttrace/sessions/some-session").mkdir(parents=True)
    (tmp_path / "mine.yaml").touch()
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "dumb"}
    share, matches = prefix / "share", tmp_path / ".matches"

    def offers(line):
        matches.write_text("")
        argv = {
            "bash": ["bash", "-c", BASH, "-", share / "bash-completion/completions/agenttrace"],
            "zsh": ["zsh", "-fc", ZSH, "-", share / "zsh/site-functions/_agenttrace"],
            "fish": [
                "fish",
                "-Nc",
                "source $argv[1]; complete -C $argv[2]",
                share / "fish/vendor_completions.d/agenttrace.fish",
            ],
        }[request.param]
        text = output(*argv, f"agenttrace {line}", matches, env=env, cwd=tmp_path)
        return {offer.split("\t")[0].rstrip("=") for offer in text.splitlines() if offer}

    return offers


def render(page):
    need("man")
    env = {"PATH": os.environ["PATH"], "MANWIDTH": "400", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True, env=env)
    assert done.stderr == ""
    return done.stdout


def test_the_manual_has_each_command_with_its_options(prefix, commands):
    text = render(prefix / "share/man/man1/agenttrace.1")
    sections = re.split(r"^   (?=[a-z])", text, flags=re.M)
    for name, options in commands.items():
        (section,) = [part for part in sections if re.match(rf"{name}\b", part)]
        assert set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", section, re.M)) >= options - {"--help"}, name


def test_the_policy_manual_has_all_of_the_reference(prefix):
    text = render(prefix / "share/man/man5/agenttrace-policy.5")
    reference = re.sub(
        r"\]\([^)]*\)|^```.*|^# .*|^\|.*\n\|[-|: ]*$",
        "",
        (SOURCE / "docs/reference/policy.md").read_text(),
        flags=re.M,
    )
    assert set(re.findall(r"\w+", reference.lower())) <= set(re.findall(r"\w+", text.lower()))
    assert "```" not in text and "|---" not in text


def test_the_whole_manual_is_installed(prefix):
    def pages(top):
        return {page.relative_to(top) for page in top.glob("docs/**/*.md")}

    assert pages(prefix / "share/doc/agenttrace") == pages(SOURCE) != set()


def test_completions_offer_every_command_and_option(complete, commands):
    assert complete("") == {name.split()[0] for name in commands}
    assert complete("policy ") == {name.split()[1] for name in commands if name.startswith("policy ")}
    for name, options in commands.items():
        assert complete(f"{name} --") == options, name


def test_completions_know_values_and_where_options_end(complete):
    assert complete("run --net ") == {"open", "allow", "none"}
    assert complete("run --policy ") >= {"strict", "mine.yaml"}
    assert complete("report ") == {"last", "some-session"}
    assert "agenttrace" in complete("run --net none -- agenttr")
    assert "--net" not in complete("run -- true --ne")


def test_the_examples_are_the_built_in_policies(prefix, tmp_path):
    examples = {path.stem: path for path in (prefix / "share/agenttrace/examples").rglob("*.yaml")}
    for name in "coding-agent", "strict", "container", "observe":
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
        shown = [
            output(prefix / "bin/agenttrace", "policy", "show", "--policy", policy, env=env, cwd=tmp_path)
            for policy in (name, examples[name])
        ]
        assert yaml.safe_load(shown[0]) == yaml.safe_load(shown[1])
    assert (prefix / "share/agenttrace/skills/agenttrace/SKILL.md").read_text().startswith("---\n")


def make_package(kind, directory, pattern):
    output("cpack", "-G", kind, "-B", directory, "--config", BUILD / "CPackConfig.cmake")
    (package,) = directory.glob(pattern)
    return package


def test_the_deb_depends_on_every_library_that_the_binary_needs(tmp_path):
    need("dpkg-shlibdeps", "file")
    package = make_package("DEB", tmp_path, "*.deb")
    depends = output("dpkg-deb", "-f", package, "Depends").replace("-", "")
    for library in re.findall(r"NEEDED +(lib[a-z]{2,})", output("objdump", "-p", BUILD / "agenttrace")):
        assert library in depends or library in ("libasan", "libubsan")
    files = output("dpkg-deb", "-c", package)
    for path in (
        "bin/agenttrace",
        "share/man/man1/agenttrace.1.gz",
        "share/zsh/vendor-completions/_agenttrace",
    ):
        assert f"./usr/{path}\n" in files


def test_the_rpm_and_the_archive_hold_the_binary(tmp_path):
    assert "/bin/agenttrace\n" in output("tar", "tf", make_package("TGZ", tmp_path, "*.tar.gz"))
    need("rpmbuild")
    query = ["rpm", "--dbpath", tmp_path / "db", "-qp", make_package("RPM", tmp_path, "*.rpm")]
    assert "/usr/bin/agenttrace\n" in output(*query, "--list")
    assert "libseccomp.so" in output(*query, "--requires")


def test_the_kit_and_the_dockerfile_use_options_that_exist(commands):
    [descriptor] = (SOURCE / "cli/dist/kit").glob("*.yaml")
    assert descriptor.name == "kit.yaml" and descriptor.read_text().startswith(
        "# syntax=docker/sandbox-kit:3\n"
    )
    kit = yaml.safe_load(descriptor.read_text())
    assert (kit["schemaVersion"], kit["kind"]) == ("3", "mixin")
    assert set(kit) == {"schemaVersion", "kind", "displayName", "description", "build", "capabilities"}
    [lifecycle] = kit["capabilities"]
    assert lifecycle["type"] == "com.docker.sandbox/lifecycle@1"
    steps = lifecycle["config"]["install"]
    assert kit["build"].split()[-1] in steps[0]["command"]
    calls = re.findall(r"^ENTRYPOINT (.*)", (SOURCE / "cli/dist/Dockerfile").read_text(), re.M)
    calls = [yaml.safe_load(call) for call in calls]
    for step in steps:
        assert set(step) == {"command", "user", "description"}
        output("sh", "-nc", step["command"])
        calls += [shlex.split(line) for line in re.findall(r"^agenttrace .*", step["command"], re.M)]
    assert {call[1] for call in calls} == {"run", "doctor", "wrap"}
    for call in calls:
        assert {word for word in call if re.match(r"--\w", word)} <= commands[call[1]]


def test_dev_installs_from_any_directory_and_tells_what_path_lacks(tmp_path):
    def install(path):
        env = {**os.environ, "BUILD_DIR": str(BUILD), "PATH": path}
        return output("sh", "-c", '"$0" install "my tools" 2>&1', SOURCE / "dev", cwd=tmp_path, env=env)

    assert "export PATH=" in install(os.environ["PATH"])
    assert output(tmp_path / "my tools/bin/agenttrace", "--version").startswith("agenttrace ")
    assert "export PATH=" not in install(f"{tmp_path}/my tools/bin:{os.environ['PATH']}")
