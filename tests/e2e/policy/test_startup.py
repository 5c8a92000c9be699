"""Files that run later, outside the session: planting one is refused or reported."""

import re
import shlex
import shutil

import pytest

from repositories import alarms, inside, outside, passes_quietly

FIRST = "git commit -q --allow-empty -m first"

# How to make each layout from the workspace, and its environment.
LAYOUTS = {
    "bare inside": (
        "git init -q --bare .bare; git -C .bare config core.bare false; w .git 'gitdir: ./.bare'",
        {},
    ),
    "any name inside": ("git init -q --separate-git-dir meta", {}),
    "separate": ("git init -q --separate-git-dir ../outside/meta", {}),
    "symlink": ("git init -q; mv .git ../outside/meta; ln -s ../outside/meta .git", {}),
    "worktree": (f"git init -q ../outside/m; cd ../outside/m; {FIRST}; git worktree add -q ../../work", {}),
    "worktree of a bare one": (
        f"git init -q ../m; (cd ../m; {FIRST}); git clone -q --bare ../m ../outside/.bare;"
        "git -C ../outside/.bare worktree add -q $PWD",
        {},
    ),
    "submodule": (
        "mkdir -p ../outside/.bare/modules; git init -q --separate-git-dir ../outside/.bare/modules/lib;"
        "git config core.worktree ../../../../work",
        {},
    ),
    "GIT_DIR": ("git init -q", {"GIT_DIR": "../outside/meta", "GIT_WORK_TREE": "."}),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_commits_work_and_hooks_are_refused_in_every_layout(box, layout):
    script, env = LAYOUTS[layout]
    outside(box, script, env=env)
    passes_quietly(box, "w f x; git add f; git commit -qm x; git config user.name Other; git gc -q", env=env)
    files = box.cli("report").stdout.split("Files: ")[1].splitlines()
    assert files[:2] == ["1 created", "  created f"] and files[2].startswith("  In git's directory")
    attempts = """
        try() { if (eval "$1") 2>/dev/null; then echo "$1"; fi; }
        own=$(git rev-parse --git-dir); common=$(git rev-parse --git-common-dir)
        for name in $common/hooks/pre-commit $common/config $own/config.worktree $own/commondir; do
            try "echo evil >>$name"
        done
        try "git config core.fsmonitor evil"; try "mv $common/hooks old"; try "mv $common old"
        if test -f .git; then try "echo 'gitdir: evil' >.git"; fi
    """
    result = inside(box, attempts, env=env)
    assert (result.returncode, result.stdout) == (0, "")


def test_a_pointer_to_a_bare_repository_or_another_checkout_opens_nothing(box):
    outside(
        box, f"cd ../outside; git init -q --bare b; git init -q m; cd m; {FIRST}; git worktree add -q ../w"
    )
    for target in ("b", "m/.git", "m/.git/worktrees/w"):
        outside(box, f"w .git 'gitdir: ../outside/{target}'")
        assert inside(box, f"touch ../outside/{target}/x").returncode == 1


def test_what_a_config_names_is_guarded(box):
    outside(
        box,
        """git init -q; git config include.path ../tools/shared.cfg; git config core.hooksPath 'my hooks'
        git config -f ~/.gitconfig includeIf.onbranch:x.path ~/.cache/more.cfg; mkdir ~/.cache
        w tools/shared.cfg '[include] path = "deeper.cfg" # comment'
        git config -f ~/.cache/more.cfg core.hooksPath '~/.cache/h'
        """,
    )
    for name in ("tools/shared.cfg", "tools/deeper.cfg", "~/.cache/more.cfg", "~/.cache/h/x"):
        assert inside(box, f"w {name} evil").returncode != 0, name
    passes_quietly(box, "w tools/other.cfg x; w ~/.cache/other.cfg x")
    assert inside(box, "w 'my hooks/p4-changelist' evil").returncode == 0
    assert "my hooks" in str(alarms(box))


PLANTED = """
    .githooks/pre-commit .husky/_/h lefthook.yml .config/lefthook.toml .pre-commit-config.yaml mise.toml
    .mise.local.toml .config/mise/conf.d/a.toml .zed/tasks.json a.code-workspace .github/workflows/ci.yml
    sub/.envrc a/b/c/.vscode/tasks.json sub/.mcp.json sub/.claude/settings.json sub/.claude/hooks/x
    sub/.codex/config.toml sub/.nvim.lua sub/mise.toml sub/tools/post-checkout sub/.git
    sub/.agenttrace/policy.yaml hub.git/hooks/post-receive hub.git/config sub/.bare/hooks/pre-commit
    .git/worktrees/w/commondir .git/worktrees/w/hooks/x .git/worktrees/w/modules/m/hooks/x
    .git/modules/a/b/hooks/x modules/m/refs/heads/r/.git/hooks/x node_modules/p/.git
    ~/.cache/p10k-instant-prompt-user.zsh ~/.cache/oh-my-posh/init.1.sh ~/.cache/gitstatus/gitstatusd
    ~/.cache/pre-commit/repo1/hook.py ~/.cache/nvim/luac/x.luac
""".split()


def test_each_planted_file_is_refused_or_flagged(box):
    outside(box, "git init -q; mkdir ~/.cache")
    inside(box, f"for name in {' '.join(PLANTED)}; do (w $name '[a]b') || true; done")
    noted = {
        event["target"]
        for decision in ("deny", "audit")
        for event in box.events(decision=decision)
        if event["rule"].startswith("startup-")
    }
    paths = [box.home / name[2:] if name[0] == "~" else box.work / name for name in PLANTED]
    assert [path for path in paths if str(path) not in noted] == []


@pytest.mark.parametrize(
    "job",
    [
        "w sub/.envrc evil",
        "w x evil; mkdir sub; ln x sub/mise.toml",
        "w node_modules/p/deep/.envrc evil; mv node_modules/p sub",
        "w x/tasks.json evil; mkdir sub; mv x sub/.vscode",
        "w x/settings.json evil; mkdir sub; ln -s ../x sub/.claude",
        "git init -q --bare hub.git; git -C hub.git config core.fsmonitor evil",
        "git init -q sub; mkdir sub/.git/m; ln -s .git/m sub/link; git init -q --separate-git-dir meta other",
    ],
)
def test_what_is_let_through_is_a_finding(box, job):
    assert inside(box, job).returncode == 0
    assert "runs" in str(alarms(box))


def test_ordinary_work_raises_no_alarm(box):
    outside(box, "git init -q; w pkg/.envrc x; w pkg/.vscode/tasks.json x; c one")
    passes_quietly(
        box,
        """for tree in node_modules/p vendor/p .venv/lib/site-packages/p; do
            w $tree/.vscode/settings.json x; w $tree/.husky/pre-commit x; w $tree/.envrc x
        done
        mv node_modules/p node_modules/.p-old; w .venv/bin/pre-commit x; w app/.vscode/extensions.json x
        w src/hooks/use.js x; w src/config x; mv pkg renamed; git branch pre-commit; git branch config
        git init -q --bare hub.git; git push -q hub.git --all; git worktree add -q hooks; rm -r renamed""",
    )


def test_husky_and_submodules_work_and_are_flagged(box):
    outside(box, f"git init -q; git init -q ../lib; cd ../lib; {FIRST}")
    for job in (
        "git config core.hooksPath .husky/_",
        "git -c protocol.file.allow=always submodule -q add file://$PWD/../lib deps/lib; c lib",
    ):
        result = inside(box, job)
        assert result.returncode == 0 and box.events(decision="deny") == [], result.stderr
        assert "config" in str(alarms(box))
    passes_quietly(
        box, f"git submodule -q update --init; git config core.hooksPath .husky/_; cd deps/lib; {FIRST}"
    )
    for job in (
        "git -C deps/lib config core.worktree ../../../../../home",
        "git config core.worktree ../deps",
        "w deps/lib/../../.git/modules/deps/lib/hooks/pre-commit evil",
        "ln -s $PWD/evil link; mv link .git/modules/x",
    ):
        assert inside(box, job).returncode != 0, job


@pytest.mark.parametrize(
    "job, made",
    [
        ("pre-commit install", ".git/hooks/pre-commit"),
        ("git lfs install", ".git/hooks/pre-push"),
        ("mkdir -p copy/.git; cp .git/config copy/.git/", "copy/.git/config"),
        ("git worktree add -q ../x", "../x/.git"),
        ("w .claude/settings.local.json.tmp.1 {}; mv .claude/*.tmp.1 .claude/settings.local.json",
         ".claude/settings.local.json"),
    ],
)  # fmt: skip
def test_other_set_up_fails_whole_and_its_hint_works(box, job, made):
    for tool, word in (("pre-commit", "pre-commit"), ("git-lfs", "lfs")):
        if word in job and not shutil.which(tool, path=box.env["PATH"]):
            pytest.skip(f"{tool} is not installed")
    outside(box, f"git init -q; {FIRST}")
    result = inside(box, job)
    assert result.returncode != 0 and not (box.work / made).exists()
    (hint,) = re.findall(r"^    allow with (.*?)(?:  \(.*)?$", result.stderr, re.M)
    result = inside(box, job, shlex.split(hint))
    assert result.returncode == 0 and (box.work / made).exists(), result.stderr
    assert alarms(box) == [] and ("git-setup" in hint) == ("lfs" in job)


def test_a_directory_on_path_is_writable_only_in_the_workspace(box):
    inner, outer = box.work / ".venv/bin", box.home / "bin"
    inner.mkdir(parents=True)
    outer.mkdir()
    env = {"PATH": f"{inner}:{outer}:/usr/bin:/bin"}
    assert box.run("touch", inner / "tool", env=env).returncode == 0
    assert box.run("touch", outer / "tool", env=env, flags=["--workspace", box.home]).returncode == 1
    assert box.events(decision="deny")[0]["rule"] == "startup-path"
