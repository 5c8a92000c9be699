"""What the default policy lets tools write outside the workspace, and what of that it flags."""

import json

import pytest

MOVED = {
    "XDG_CACHE_HOME": "c",
    "XDG_RUNTIME_DIR": "run",
    "PNPM_HOME": "pnpm",
    "GRADLE_USER_HOME": "gradle",
    "GOPATH": "gopath",
}


@pytest.fixture
def moved(box):
    """Variables move the tools' state, and PATH holds what their installers put there."""
    box.env.update({name: str(box.home / folder) for name, folder in MOVED.items()})
    box.env["PATH"] += f":{box.home}/pnpm:{box.home}/.pyenv/shims"


@pytest.mark.parametrize(
    "name, outcome",
    [
        ("pnpm/store/v10/index", "none"),
        ("pnpm/_tmp_1_a/_tmp_1_b", "none"),
        ("pnpm/tsc", "denied"),
        ("gradle/caches/file", "none"),
        ("gradle/init.d/run.gradle", "denied"),
        ("gradle/jdks/17/bin/java", "medium"),
        ("gopath/pkg/mod/file", "none"),
        ("gopath/bin/tool", "denied"),
        (".local/share/uv/tools/.lock", "none"),
        (".local/share/uv/tools/ruff/bin/ruff", "denied"),
        (".local/share/uv/python/cpython/bin/python", "medium"),
        (".local/share/direnv/allow/0a1b", "denied"),
        (".local/state/mise/trusted-configs/project", "denied"),
        (".pyenv/shims/.pyenv-shim", "low"),
        (".pyenv/shims/python", "denied"),
        ("c/pip/wheel", "none"),
        ("c/p10k-instant-prompt-me.zsh", "medium"),
        (".cache/p10k-instant-prompt-me.zsh", "denied"),
    ],
)
def test_making_a_file(box, moved, name, outcome):
    path = box.home / name
    path.parent.mkdir(parents=True)
    box.sh(f"echo x >{path}")
    severity = json.loads(box.cli("report", "--format", "json").stdout)["severity"]
    assert (severity if path.exists() else "denied") == outcome


def test_none_of_it_keeps_reads_from_being_left_to_the_kernel(box, moved):
    for folder in (*MOVED.values(), ".local/share/uv/credentials", ".config/configstore", ".m2", ".bundle"):
        (box.home / folder).mkdir(parents=True)
    result = box.run("true", flags=["--fast"])
    assert "--fast has no effect" not in result.stderr or "Landlock ABI" in result.stderr


def test_update_checks_are_off_only_behind_an_allow_list(box):
    script = "echo $NO_UPDATE_NOTIFIER/$npm_config_update_notifier"
    closed = ["--net", "none"]
    assert box.sh(script).stdout == "/\n"
    assert box.sh(script, flags=closed).stdout == "1/false\n"
    assert box.sh(script, flags=closed, env={"NPM_CONFIG_UPDATE_NOTIFIER": "true"}).stdout == "1/\n"
