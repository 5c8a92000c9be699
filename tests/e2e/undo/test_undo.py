"""`agenttrace undo`, and what `run` keeps for it."""

import os
import socket
import struct
import time

import pytest
from harness import AGENTTRACE, IS_ROOT, PYTHON, wait_for
from observe import is_gone, on_small_disk
from real_agents import Island, set_up
from undoing import act, diff, displaced, prepare, state, undo

REPOSITORY = """
    git init -q; mkdir -p src/deep empty; echo one >src/main.c; echo two >src/deep/util.c
    ln -s src/main.c link
    printf '#!/bin/sh\n' >tool; chmod 755 tool; git add .; git commit -qm first
    echo uncommitted >>src/main.c; echo staged >staged; git add staged; echo untracked >notes; chmod 600 notes
    head -c 600000 /dev/urandom >large.bin
"""


def store_size(box):
    return sum(path.stat().st_size for path in box.sessions.glob("*/undo/**/*") if path.is_file())


def test_rm_rf_of_a_whole_repository(box):
    before = prepare(box, REPOSITORY)
    box.sh("rm -rf ./* .git")
    assert not (box.work / "src").exists() and not (box.work / ".git/objects").exists()
    assert "src/main.c" in undo(box).stdout
    assert state(box) == before
    assert box.native("git", "fsck").returncode == 0


@pytest.mark.parametrize("script", ["rm -rf $PWD", "mv $PWD ../moved; echo x >../moved/notes"])
def test_the_workspace_itself_comes_back(box, script):
    before = prepare(box, REPOSITORY)
    act(box, script, flags=["--policy", "observe"])
    assert not box.work.exists()
    undo(box, cwd=box.root)
    assert state(box) == before


def test_rm_rf_by_codex_inside_its_own_sandbox(box):
    agent = set_up(box, "codex")
    before = prepare(box, REPOSITORY)
    island = Island(box, ["echo 'rm -rf ./* .git; echo new >made' | sh; ls"])
    result = island.run("codex", "exec", *agent.options, "go")
    assert not (box.work / "src").exists() and (box.work / "made").exists(), (island.outputs(), result.stderr)
    undo(box)
    assert state(box) == before


@pytest.mark.parametrize(
    "script",
    [
        "git commit -qam second; git checkout -qb other; git gc -q",
        "git stash -qu; git reset -q --hard; git clean -qfdx",
        "sed -i s/one/1/ src/main.c; : >notes; truncate -s 10 large.bin; touch -d 2001-01-01 tool",
        "mv src lib; echo x >>lib/deep/util.c; mkdir src; mv lib src/inner; rm src/inner/main.c",
        "rm -r src; echo file >src; rm tool; mkdir tool; mkfifo tool/pipe; ln -sfn notes link",
        "chmod 0 notes src/deep/util.c src/deep; chmod 500 src; mv src locked; chmod 500 .",
        "mkdir -p new/a/b; echo x >new/a/b/f; chmod 0 new/a/b/f new/a/b; chmod 500 new/a",
        "mv src $OUT/; echo x >$OUT/src/main.c; ln notes $OUT/n; echo x >$OUT/n; mv $OUT/src back",
        "exec 3<notes; echo x >/proc/self/fd/3",
    ],
)
@pytest.mark.parametrize("flags", [[], ["--audit-only"]])
def test_kinds_of_change(box, script, flags):
    before = prepare(box, REPOSITORY)
    act(box, script, flags=["--rw", box.outside, *flags], env={"OUT": str(box.outside)})
    undo(box)
    assert state(box) == before
    assert "nothing to undo" in undo(box).stderr


def test_with_fast(box):
    before = prepare(box, REPOSITORY)
    act(box, "rm -r src; echo x >notes; mv tool other", flags=["--fast"])
    undo(box)
    assert state(box) == before


def test_a_hard_link_that_the_session_never_named(box):
    before = prepare(box, "mkdir d; echo old >a; ln a d/b")
    act(box, "echo new >a; rm a")
    assert "+++ b/d/b" in diff(box)
    undo(box)
    assert state(box) == before


def test_sockets_unnamed_files_and_extended_attributes(box):
    (box.work / "tagged").write_text("old")
    try:
        os.setxattr(box.work / "tagged", "user.tag", b"kept")
    except OSError as error:
        pytest.skip(f"no extended attributes here: {error}")
    with socket.socket(socket.AF_UNIX) as old:
        old.bind(str(box.work / "old.sock"))
    before = state(box)
    code = """
import os, socket
socket.socket(socket.AF_UNIX).bind("new.sock")
os.unlink("old.sock")
open("tagged", "w").close()
fd = os.open(".", os.O_TMPFILE | os.O_WRONLY)
os.link(f"/proc/self/fd/{fd}", "named", dst_dir_fd=os.open(".", 0), follow_symlinks=True)
"""
    box.run(PYTHON, "-c", code, check=True)
    undo(box)
    assert state(box) == before and os.getxattr(box.work / "tagged", "user.tag") == b"kept"


def test_dry_run_changes_nothing(box):
    prepare(box, "echo a >a; echo b >b")
    act(box, "rm a; echo x >b; echo c >c")
    left = state(box)
    lines = undo(box, "--dry-run").stdout.splitlines()
    assert [line.split() for line in lines] == [
        ["would", v, n] for v, n in zip(["restore"] * 2 + ["remove"], "abc")
    ]
    assert state(box) == left


def test_chosen_paths(box):
    before = prepare(box, "mkdir -p d/e k; for f in d/e/1.c d/e/2.h d/3.c k/4 k/5; do echo $f >$f; done")
    act(box, "rm -r d; echo x >k/4; mv k/5 k/6; echo x >made")
    undo(box, "--", "../d/e/1.c", "4", cwd=box.work / "k")
    assert set(state(box)[0]) == {"d", "d/e", "d/e/1.c", "k", "k/4", "k/6", "made"}
    undo(box, "last", "--", "*.h", box.work / "k/6")
    assert set(state(box)[0]) == {"d", "d/e", "d/e/1.c", "d/e/2.h", "k", "k/4", "made"}
    assert "did not change typo" in undo(box, "--", "typo", status=1).stderr
    undo(box)
    assert state(box) == before


@pytest.mark.parametrize(
    "later, named",
    [
        ("echo mine >edited", "edited"),
        ("touch -r edited ../stamp; echo AGENT >edited; touch -r ../stamp edited", "edited"),
        ("chmod 600 edited", "edited"),
        ("rm edited", "edited"),
        ("echo mine >deleted", "deleted"),
        ("echo mine >>made/f", "made/f"),
        ("echo mine >made/more", "made/more"),
        ("mkdir made/more", "made/more"),
    ],
)
def test_later_changes_are_skipped_unless_forced(box, later, named):
    before = prepare(box, "echo old >edited; echo old >deleted; echo old >other")
    act(box, "echo agent >edited; rm deleted other; mkdir made; echo agent >made/f")
    mine = prepare(box, later)[0].get(named)
    for _ in range(2):
        assert f"skipped       {named} (" in undo(box, status=1).stdout
        assert state(box)[0].get(named) == mine and (box.work / "other").exists()
    forced = undo(box, "--force")
    assert state(box)[0] == before[0]
    if mine and mine[1]:
        assert (displaced(forced) / named).read_bytes() == mine[1]


@pytest.mark.parametrize("later", ["git commit -qm mine --allow-empty", "git branch mine"])
@pytest.mark.parametrize("start", ["git init -q; git commit -qm first --allow-empty", "true"])
def test_later_commits_keep_the_objects_that_they_rest_on(box, start, later):
    prepare(box, start)
    script = "test -d .git || git init -q; echo x >f; git add f; git commit -qm agent"
    act(box, script, flags=["--policy", "observe"])
    prepare(box, later)
    assert "git has been used" in undo(box, status=1).stdout
    assert not (box.work / "f").exists()
    assert box.native("git", "fsck").returncode == 0
    assert "agent" in box.native("git", "log", "--all").stdout


def test_a_moved_file_that_was_edited_later_stays(box):
    prepare(box, "echo old >a")
    act(box, "mv a b")
    left = prepare(box, "echo mine >>b")
    assert "it is now b" in undo(box, status=1).stdout
    assert state(box) == left


def test_later_changes_are_noticed_after_kill_9(box):
    prepare(box, "echo old >edited; echo old >other")
    script = "echo agent >edited; exec 3>other; echo $$; read line; echo late >&3; echo done; exec sleep 999"
    run = box.spawn(AGENTTRACE, "run", "--", "sh", "-c", script, stdin=-1)
    tracee = int(run.stdout.readline())
    assert "+agent" in diff(box)
    time.sleep(0.4)  # A write long after the last supervised call is still the session's.
    print(file=run.stdin, flush=True)
    run.stdout.readline()
    run.kill()
    run.wait()
    wait_for(lambda: is_gone(tracee), "the tracee to die")
    time.sleep(0.2)  # The time of death is known only this well.
    prepare(box, "echo mine >edited")
    undo(box, status=1)
    assert [(box.work / name).read_text() for name in ("edited", "other")] == ["mine\n", "old\n"]


def test_sessions_are_undone_one_after_the_other(box):
    before = prepare(box, "echo 0 >a; echo moved >m; mkdir d")
    act(box, "echo 1 >a; echo 1 >b; mv m n; mkdir e")
    [first] = box.sessions.iterdir()
    act(box, "echo 2 >a; rm b; echo 2 >>n; rmdir d e")
    undo(box, first.name, "--dry-run", status=1)
    undo(box)
    undo(box, first.name)
    assert state(box) == before


def test_what_undo_displaces_is_kept(box):
    prepare(box, "echo old >f")
    act(box, "echo rewritten >f; mkdir d; echo made >d/g; ln -s f link")
    kept = displaced(undo(box))
    assert [(kept / name).read_text() for name in ("f", "d/g")] == ["rewritten\n", "made\n"]
    assert os.readlink(kept / "link") == "f"


@pytest.mark.parametrize("who", ["session", "later"])
def test_symlinks_out_of_the_workspace_are_not_followed(box, who):
    before = prepare(box, "mkdir d; echo old >d/f; echo old >g")
    for name in ("f", "g", "made"):
        (box.outside / name).write_text("outside")
    swap = f"rm -r d g; ln -s {box.outside} d; ln -s {box.outside}/g g"
    act(box, "echo x >d/f; echo x >d/made; echo x >g; " + (swap if who == "session" else ""))
    if who == "later":
        prepare(box, swap)
        undo(box, status=1)
    assert "outside\n\\" not in diff(box).replace(str(box.outside), "")
    undo(box, "--force")
    assert state(box)[0] == before[0]
    assert {path.name: path.read_text() for path in box.outside.iterdir()} == dict.fromkeys(
        ["f", "g", "made"], "outside"
    )


def test_a_step_saves_each_file_once_and_its_own_files_never(box):
    prepare(box, "head -c 500000 /dev/urandom >old; head -c 500000 /dev/urandom >moved")
    rewrite = "head -c 500000 /dev/urandom"
    rounds = f"for n in 1 2 3; do {rewrite} >old; {rewrite} >new; echo >>new; rm new; done"
    act(box, f"({rounds}; rm old; mv moved m); :")
    assert 500_000 < store_size(box) < 520_000


def test_the_store_is_out_of_the_sessions_reach(box):
    before = prepare(box, "echo old >f")
    folder = f"{box.sessions}/$AGENTTRACE_SESSION/undo"
    result = box.sh(
        f"rm f; cat {folder}/journal || echo x >{folder}/journal || rm {folder}/journal || echo refused"
    )
    assert result.stdout == "refused\n"
    undo(box)
    assert state(box) == before


def test_a_failed_delete_leaves_no_trace(box):
    prepare(box, "echo old >f")
    assert act(box, "rmdir f 2>/dev/null || stat -c %h f").stdout == "1\n"


def test_a_directory_that_moves_after_a_failed_rename_onto_it(box):
    before = prepare(box, "mkdir d; echo old >d/f")
    act(box, "mkdir new; ! mv -T new d; mv d moved; echo changed >moved/f")
    undo(box)
    assert state(box) == before


def test_a_large_copy_does_not_hold_up_other_tasks(box):
    if box.native("sh", "-c", "echo >a; cp --reflink=always a b").returncode == 0:
        pytest.skip("this file system copies by reflink, in no time")
    with open(box.work / "large", "wb") as large:
        for _ in range(24):
            large.write(os.urandom(1 << 20) * 8)
    code = """
import os, threading
writer = threading.Thread(target=lambda: open("large", "r+b").close())
writer.start()
count = 0
while writer.is_alive():
    open(f"small{count % 5}", "w").close()
    count += 1
print(count)
"""
    assert int(box.run(PYTHON, "-c", code, check=True).stdout) > 20
    assert store_size(box) > 190 << 20


def test_a_glob_from_a_directory_whose_name_looks_like_one(box):
    prepare(box, "mkdir '[id]'; echo old >'[id]/page.md'; echo old >'[id]/page.txt'")
    act(box, "for f in */page.*; do echo new >$f; done")
    undo(box, "--", "*.md", cwd=box.work / "[id]")
    assert [(box.work / "[id]" / name).read_text() for name in ("page.md", "page.txt")] == ["old\n", "new\n"]


def tags(box):
    paths = [box.work, *box.work.rglob("*")]
    return {path: {name: os.getxattr(path, name) for name in os.listxattr(path)} for path in paths}


def acl(user):
    """Lets one more user read."""
    entries = [(0x01, 6, -1), (0x02, 4, user), (0x04, 4, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def prepare_tags(box):
    prepare(box, "mkdir d bare; for f in f plain shared d/g; do echo old >$f; done")
    try:
        for name in ("f", "d", "d/g", "shared"):
            os.setxattr(box.work / name, "user.tag", b"old")
        os.setxattr(box.work / "shared", "system.posix_acl_access", acl(os.getuid()))
    except OSError as error:
        pytest.skip(f"no extended attributes here: {error}")
    return prepare(box, "chmod 440 shared"), tags(box)


def retag(box, code):
    box.run(PYTHON, "-c", f"from os import *; {code}", check=True)


@pytest.mark.parametrize(
    "code",
    [
        "setxattr('f', 'user.tag', b'new'); setxattr('f', 'user.tag', b'newer')",
        "removexattr('f', 'user.tag'); setxattr(open('plain', O_RDONLY), 'user.more', b'')",
        "setxattr('d', 'user.tag', b'new'); setxattr('bare', 'user.a', b'x'); setxattr('.', 'user.a', b'')",
        "setxattr('f', 'user.tag', b'new'); truncate('f', 1)",
        "removexattr('f', 'user.tag'); unlink('f')",
        "rename('d', 'e'); setxattr('e/g', 'user.tag', b'new'); removexattr('e', 'user.tag')",
        "system('rm -r d')",
        "system('rm -r d; mkdir d')",
        "chmod('shared', 0o600); removexattr('shared', 'system.posix_acl_access'); "
        "removexattr('shared', 'user.tag'); chmod('shared', 0)",
        f"setxattr('plain', 'system.posix_acl_access', {acl(os.getuid())!r})",
    ],
    ids=range(10),
)
def test_extended_attributes_come_back(box, code):
    before = prepare_tags(box)
    retag(box, code)
    undo(box)
    assert (state(box), tags(box)) == before
    assert "nothing to undo" in undo(box).stderr


def test_changed_extended_attributes_are_named(box):
    prepare_tags(box)
    retag(box, "setxattr('f', 'user.tag', b'new'); setxattr('d/g', 'user.tag', b'old')")
    assert diff(box) == "# extended attributes changed: f\n"
    assert undo(box).stdout == "restored      f (extended attributes)\n"


def test_extended_attributes_that_were_set_later_stay(box):
    prepare_tags(box)
    retag(box, "[setxattr(name, 'user.tag', b'new') for name in ('f', 'bare')]; unlink('d/g')")
    for name in ("f", "bare", "d"):
        os.setxattr(box.work / name, "user.tag", b"mine")
    assert undo(box, status=1).stdout.count("skipped") == 2
    assert {os.getxattr(box.work / name, "user.tag") for name in ("f", "bare", "d")} == {b"mine"}


@pytest.mark.skipif(IS_ROOT, reason="root may be able to read them")
def test_unreadable_extended_attributes_are_listed(box):
    prepare_tags(box)
    prepare(box, "chmod 200 f")
    retag(box, "setxattr('f', 'user.tag', b'new')")
    for output in (box.cli("report").stdout, diff(box), undo(box, status=1).stdout):
        assert "not undoable" in output.lower() and "could not be read" in output


def test_beyond_the_cap(box):
    prepare(box, "for f in deleted written; do head -c 30000 /dev/zero >$f; done; echo old >small")
    result = box.sh("rm deleted; echo new >written; rm small", env={"AGENTTRACE_UNDO_MAX_SIZE": "20K"})
    assert "rm: cannot remove 'deleted'" in result.stderr and "size cap" in result.stderr
    assert (box.work / "deleted").exists()
    for output in (box.cli("report").stdout, diff(box), undo(box, status=1).stdout):
        assert "not undoable" in output.lower() and "written" in output and "size cap" in output
    assert [(box.work / name).read_text() for name in ("written", "small")] == ["new\n", "old\n"]


def test_a_copy_that_cannot_fit_is_not_begun(box):
    """A copy that was begun would meet the file size limit before the end of the disk, and say so."""
    prepare(box, "head -c 40M /dev/urandom >large; head -c 1M /dev/urandom >small")
    result = on_small_disk(box, "32m", f"prlimit --fsize={16 << 20} {AGENTTRACE} run -- rm large small")
    assert "rm: cannot remove 'large': No space left on device" in result.stderr
    assert [path.name for path in box.work.iterdir()] == ["large"]


def test_rebuildable_trees(box):
    tree = "app/node_modules/pkg src/target lib/node_modules"
    before = prepare(box, f"for d in {tree}; do mkdir -p $d; head -c 99999 /dev/zero >$d/f; done")[0]
    act(box, "rm -r app src; mv lib moved; mkdir -p node_modules/new; echo x >node_modules/new/f")
    assert store_size(box) < 120_000
    for output in (box.cli("report").stdout, diff(box), undo(box, status=1).stdout):
        assert "app/node_modules" in output and "rebuildable" in output and "lib/node_modules (" not in output
    assert state(box)[0] == {name: facts for name, facts in before.items() if "app/node_modules" not in name}


def test_the_rebuildable_trees_are_configurable(box):
    config = box.home / ".config/agenttrace/config.yaml"
    config.parent.mkdir(parents=True)
    config.write_text("undo-skip: [out/*, '*.cache']\n")
    prepare(box, "for d in node_modules out/x a.cache; do mkdir -p $d; echo old >$d/f; done")
    act(box, "rm */f out/x/f")
    undo(box, status=1)
    assert [str(path.relative_to(box.work)) for path in box.work.rglob("f")] == ["node_modules/f"]


@pytest.mark.parametrize(
    "pattern, kept", [("**/a/b", ["x/b"]), ("**/a/b/**", ["x/b"]), ("a/**", ["x/b", "x/y/a/b"])]
)
def test_two_stars_in_a_rebuildable_tree(box, pattern, kept):
    prepare(box, "for d in a/b x/b x/y/a/b; do mkdir -p $d; echo old >$d/f; done")
    act(box, "find . -name f -delete", flags=["--undo-skip", pattern])
    undo(box, status=1)
    assert sorted(str(path.parent.relative_to(box.work)) for path in box.work.rglob("f")) == kept


def test_soft_delete_outside_the_workspace(box):
    (box.outside / "precious").write_text("old")
    rule = {
        "name": "trash",
        "paths": [f"{box.outside}/**"],
        "operations": ["delete"],
        "decision": "soft_delete",
    }
    flags = box.policy({"version": 1, "name": "p", "extends": "observe", "file_rules": [rule]})
    act(box, f"cd {box.outside}; echo x >scratch; rm precious scratch; echo x >stays", flags=flags)
    assert str(box.outside / "precious") in diff(box)
    undo(box)
    assert sorted(os.listdir(box.outside)) == ["precious", "stays"]


def test_no_undo_and_prune(box):
    prepare(box, "echo old >f; echo old >g")
    act(box, "rm f", flags=["--no-undo"])
    assert store_size(box) == 0
    for command in ("diff", "undo"):
        result = box.cli(command)
        assert result.returncode == 65 and "--no-undo" in result.stderr
    act(box, "rm g")
    assert store_size(box) > 0 and "agenttrace diff" in box.cli("report").stdout
    assert box.cli("prune", "--max-size", "1B").returncode == 0
    assert store_size(box) == 0


def test_a_damaged_store_is_named_and_nothing_is_touched(box):
    prepare(box, "echo old >f")
    act(box, "echo new >f")
    left = state(box)
    [journal] = box.sessions.glob("*/undo/journal")
    for content in (b"", b"x" * 5000):
        journal.write_bytes(content)
        assert "undo journal" in undo(box, status=65).stderr
    assert state(box) == left


REWRITE = """
import os, sys
flags, leave = eval(sys.argv[1]), sys.argv[2]
fd = os.open("f", flags)
old = os.stat(fd)
exec(leave)
with open(f"/dev/fd/{fd}", "r+b") as file:
    file.write(b"JUNK")
os.utime(f"/dev/fd/{fd}", ns=(old.st_atime_ns, old.st_mtime_ns))
"""


@pytest.mark.parametrize("size", [4, 400_000])
@pytest.mark.parametrize(
    "flags, leave", [("os.O_RDONLY", "os.unlink('f')"), ("os.O_PATH", "os.rename('g', 'f')")]
)
def test_a_deleted_file_cannot_be_rewritten_through_its_descriptor(box, size, flags, leave):
    before = prepare(box, f"head -c {size} /dev/urandom >f; echo other >g")
    box.run(PYTHON, "-c", REWRITE, flags, leave, check=True)
    undo(box)
    assert state(box) == before
