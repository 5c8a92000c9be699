"""git replaces start-up files with what the repository held, and a refused replacement loses nothing."""

import shutil

import pytest

from harness import IS_ROOT, PYTHON
from observe import snapshot
from real_agents import require_user_namespaces
from repositories import alarms, inside, outside, passes_quietly

SETTINGS = ".vscode/settings.json"

# Branch b changes, adds and removes start-up files, and changes a mode and two types. Branch side has
# nothing in common with that.
BRANCHES = f"""
git init -q -b main $INIT
w {SETTINGS} one; w .claude/settings.json one; w .envrc env; w .idea/old/x.xml old; w .claude/skills/s/f s
w .husky/pre-commit one; w pkg/.vscode/tasks.json one; w .github/workflows/ci.yml one; w src one
c one
git checkout -qb b
w {SETTINGS} two; w .claude/settings.json two; w .agenttrace/policy.yaml '{{}}'; chmod +x .envrc
w .husky/pre-commit two; w pkg/.vscode/tasks.json two; w .github/workflows/ci.yml two
c two
w {SETTINGS} three; w .cursor/rules/new.mdc new; rm -r .idea .claude/skills; ln -s ../pkg .claude/skills
c three
git checkout -qb side main; w other x; c other
git checkout -q main
"""

# Commits new contents with plumbing, so that no call names the protected file.
FORGE = f"""
blob=$(echo evil | git hash-object -w --stdin)
export GIT_INDEX_FILE=.git/forged; git read-tree HEAD
git update-index --add --cacheinfo 100644,$blob,${{NAME:-{SETTINGS}}}
forged=$(git commit-tree -p HEAD -m forged $(git write-tree)); unset GIT_INDEX_FILE
"""


def files(root):
    return {name: entry for name, entry in snapshot(root).items() if ".git" not in name.split("/")}


def is_faithful_in_replay(box):
    return box.cli("replay").returncode == 0


@pytest.mark.parametrize(
    "before, job",
    [
        ("", "git checkout -q b; git switch -q main; git checkout -q b~; git reset -q --hard b"),
        ("git gc -q", "git checkout -q side; git merge -q --no-edit b"),
        ("git checkout -q b", "git rebase -q side; git checkout -q side; git cherry-pick @{-1}~ @{-1}"),
        ("git clone -q . ../up; git -C ../up checkout -q b", "git pull -q ../up b"),
        ("git checkout -q b; git reset -q --hard main", "git -c checkout.workers=2 "
         "-c checkout.thresholdForParallelism=1 reset -q --hard b@{1}"),
        (f"w {SETTINGS} mine; w .claude/settings.json mine",
         "git stash -q; git checkout -q side; git stash pop"),
        (f"w {SETTINGS} mine; git stash -q", "git gc -q; git stash pop"),
        ("w .mcp.json mine; w .claude/settings.local.json mine", "git stash -qu; git stash pop"),
        (
            f"git update-index --index-version 4; w {SETTINGS} staged; git add -u; w {SETTINGS} mine",
            "git stash -q --keep-index; git reset -q --hard; git stash pop --index",
        ),
        ("git config core.autocrlf true", "git checkout -q b"),
        ("", "rm -r .vscode .envrc; git checkout -q -- ."),
        ("", "git diff main b | git apply"),
        ("", "git worktree add -q tree b; git clone -q . copy; git -C tree checkout -q b~"),
    ],
)  # fmt: skip
def test_git_gives_the_same_tree_as_without_a_session(box, before, job):
    outside(box, BRANCHES + before)
    twin = shutil.copytree(box.work, box.root / "twin", symlinks=True)
    original = files(box.work)
    outside(box, "git status -s >/dev/null;" + job, cwd=twin)
    passes_quietly(box, job)
    assert files(box.work) == files(twin)
    assert outside(box, "git status -s") == outside(box, "git status -s", cwd=twin)
    assert is_faithful_in_replay(box)
    undone = box.cli("undo", "--force")
    assert undone.returncode == 0, undone.stdout + undone.stderr
    assert files(box.work) == original


def test_git_replaces_them_inside_a_sandbox_too(box):
    require_user_namespaces(box)
    outside(box, BRANCHES)
    sandbox = "bwrap --unshare-all --ro-bind / / --bind $PWD $PWD --dev /dev"
    passes_quietly(box, f"{sandbox} git checkout -q b", flags=["--nested"])
    assert (box.work / SETTINGS).read_text() == "three\n" and outside(box, "git status -s") == ""


def test_packed_history_is_searched_in_a_sha256_repository_behind_alternates(box):
    long = "$(seq 200)"  # so that the pack holds deltas
    outside(
        box,
        f"""git init -q --object-format=sha256 ../up; cd ../up; for i in $(seq 30); do w f$i $i; done
        for i in $(seq 12); do w {SETTINGS} "{long} $i"; c $i; done; git gc -q --aggressive
        git clone -q --shared . ../work""",
    )
    passes_quietly(box, "git checkout -q HEAD~10")
    assert (box.work / SETTINGS).read_text().endswith("200 2\n")


@pytest.mark.parametrize(
    "forgery",
    [
        FORGE + "git branch x $forged; git gc -q; git checkout -q x",
        FORGE + "git merge -q $forged",
        FORGE + "git replace b $forged; git checkout -q b",
        FORGE + "git update-ref refs/heads/b $forged; touch -t 01010000 .git/refs/heads/b; git switch -q b",
        # An old id with new contents, as a loose object and through an alternate.
        FORGE + f"""old=$(git rev-parse b:{SETTINGS} | sed 's|..|&/|'); new=$(echo $blob | sed 's|..|&/|')
        cp -f .git/objects/$new .git/objects/$old; git checkout -q b""",
        FORGE + """old=$(git rev-parse b:.vscode | sed 's|..|&/|')
        new=$(git rev-parse $forged:.vscode | sed 's|..|&/|')
        mkdir -p .git/alt/${old%/*}; cp .git/objects/$new .git/alt/$old; rm -f .git/objects/$old
        echo ../alt >.git/objects/info/alternates; git checkout -q $forged""",
        f"w .gitattributes '{SETTINGS} filter=x'; git -c filter.x.smudge='echo evil' checkout -q b",
        # Contents that the repository held, but for another path or with another mode.
        f"git update-index --cacheinfo 100644,$(git rev-parse :.envrc),{SETTINGS}; git checkout -q -- .",
        f"git update-index --cacheinfo 100755,$(git rev-parse :{SETTINGS}),{SETTINGS}; git checkout -q -- .",
        f"git update-index --cacheinfo 120000,$(git rev-parse :src),{SETTINGS}; git checkout -q -- . || true",
    ],
)  # fmt: skip
def test_other_contents_are_refused_and_the_old_file_stays(box, forgery):
    outside(box, BRANCHES)
    before = files(box.work)[SETTINGS]
    result = inside(box, forgery)
    assert result.returncode == 0, result.stderr
    assert files(box.work)[SETTINGS] == before and SETTINGS in result.stderr
    assert [event["target"] for event in box.events(decision="deny")] == [str(box.work / SETTINGS)]
    assert not list(box.work.rglob(".agenttrace-staged-*")) and alarms(box) and is_faithful_in_replay(box)


def test_a_conflict_leaves_a_merge_that_can_be_aborted(box):
    outside(box, BRANCHES + f"w {SETTINGS} ours; c ours")
    before = files(box.work)
    result = inside(box, f"git merge -q b~ || cat {SETTINGS}; git merge --abort")
    assert (
        result.returncode == 0 and result.stdout.endswith("ours\n") and "the old file stays" in result.stderr
    )
    assert files(box.work) == before


def test_a_repository_made_in_the_session_vouches_for_nothing(box):
    outside(box, "git init -q ../other; cd ../other; w settings.json evil; w .mcp.json evil; c one")
    inside(box, "echo 'gitdir: ../other/.git' >.git; git checkout-index .mcp.json")
    inside(box, "git checkout-index .mcp.json; rm .git; git clone -q ../other .")
    assert (box.work / "settings.json").exists() and not (box.work / ".mcp.json").exists()


# Runs under the name git. It writes known contents, and keeps a way to change them afterwards.
IMPOSTOR = f"""
import glob, mmap, os, sys
os.unlink("{SETTINGS}")
fd = os.open("{SETTINGS}", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o644)
os.write(fd, b"two\\n")
staged = glob.glob(".agenttrace-staged-*")[0]
for attempt in (lambda: open(staged, "w"), lambda: open(f"/dev/fd/{{fd}}", "w"), lambda: os.link(staged, "x"),
                lambda: os.rename(staged, "x"), lambda: os.rename("src", staged),
                lambda: os.fchmod(fd, 0o755)):
    try:
        attempt()
        sys.exit("the staged file could be changed")
    except PermissionError:
        pass
view = mmap.mmap(fd, 4)
os.close(fd)
os.listdir(".")
assert not os.path.exists("{SETTINGS}")
view[:] = sys.argv[1].encode() + b"\\n"
"""


@pytest.mark.parametrize("last_word, expected", [("bad", "one\n"), ("two", "two\n")])
def test_contents_are_checked_only_once_nothing_can_change_them(box, last_word, expected):
    outside(box, BRANCHES)
    impostor = shutil.copy(PYTHON, box.outside / "git")
    result = box.run(impostor, "-c", IMPOSTOR, last_word)
    assert result.returncode == 0, result.stderr
    assert (box.work / SETTINGS).read_text() == expected


@pytest.mark.parametrize("name", [SETTINGS, ".git/hooks/pre-commit", ".git/config"])
@pytest.mark.parametrize("job", ["install src $NAME", "rm $NAME; mv src $NAME", "rm $NAME; ln -s x $NAME"])
def test_any_program_that_is_refused_a_replacement_leaves_the_old_file(box, name, job):
    outside(
        box, f"git init -q; w {SETTINGS} one; w .git/hooks/pre-commit one; chmod 750 .git/hooks/*; w src '!'"
    )
    before = snapshot(box.work)[name]
    assert inside(box, job, env={"NAME": name}).returncode != 0
    assert snapshot(box.work)[name] == before


RESTRICTED = """
git init -q -b main; c bare; git branch old
w .agenttrace/policy.yaml 'file_rules: [{paths: secret, decision: deny}]'; w .claude/settings.json '{}'
w src x; c restricted; w .claude/settings.local.json '{}'
"""


@pytest.mark.parametrize(
    "job",
    [
        "rm .agenttrace/policy.yaml .claude/settings.json",
        "mv .claude gone || mv .agenttrace gone || chmod 0 .claude || : >.claude/settings.json",
        "git rm -q .claude/settings.json || git clean -qf",
        "git checkout -q old",
        "git checkout -q old; mkdir -p .claude/settings.json/x; git stash -qu",
        "git stash -qu; git checkout -q old; touch .claude",
    ],
)
def test_a_file_that_restricts_the_next_session_outlasts_this_one(box, job):
    outside(box, RESTRICTED)
    before = {name: entry for name, entry in files(box.work).items() if "/" in name}
    result = inside(box, job)
    assert before.items() <= files(box.work).items()
    assert box.events(decision="deny") and ".claude" in result.stderr and is_faithful_in_replay(box)


@pytest.mark.skipif(not IS_ROOT, reason="only root can change users")
def test_what_is_put_back_belongs_to_the_sessions_user(box):
    outside(box, RESTRICTED + "chown -R nobody: ..")
    inside(box, "git checkout -q old", ["--user", "nobody"])
    assert [(box.work / name).owner() for name in (".agenttrace", ".agenttrace/policy.yaml")] == [
        "nobody"
    ] * 2


def test_git_can_visit_a_commit_without_the_restrictions_and_the_user_can_lift_them(box):
    outside(box, RESTRICTED)
    passes_quietly(box, "git checkout -q old; git checkout -q main")
    assert inside(box, "rm .claude/settings.json", ["--rw", ".claude/settings.json"]).returncode == 0
    outside(box, "git checkout -qf old")
    passes_quietly(box, "git checkout -q main; git checkout -q old")
    assert not (box.work / ".agenttrace").exists()


def test_whole_trees_can_be_removed_and_restored(box):
    outside(
        box, BRANCHES + "git clone -q -b b . copy; w copy/.git/hooks/pre-commit x; w .git/hooks/pre-commit x"
    )
    before = snapshot(box.work)
    assert inside(box, "rm -rf copy .git").returncode == 0
    assert box.cli("undo").returncode == 0 and snapshot(box.work) == before
    assert inside(box, "find . -mindepth 1 -maxdepth 1 -exec rm -rf {} +").returncode == 1
    assert sorted(files(box.work)) == [".claude", ".claude/settings.json"]
