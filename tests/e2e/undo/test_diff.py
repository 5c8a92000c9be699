"""`agenttrace diff`."""

import os

import pytest
from harness import AGENTTRACE
from observe import quoted, snapshot
from terminal import Terminal
from undoing import act, diff, prepare, undo


def files(root):
    """What git can tell apart."""
    return {name: (mode[0], mode[3], data) for name, (mode, data) in snapshot(root).items() if mode[0] != "d"}


def git_brings_a_symlink_back(box):
    """Git 2.47 cannot reverse even its own patch that turns a symlink into a file."""
    script = "git init -q probe; cd probe; ln -s b m; git add m; rm m; echo x >m; git diff | git apply -R"
    box.native("sh", "-ec", script, cwd=box.outside, check=True)
    return (box.outside / "probe/m").is_symlink()


@pytest.mark.parametrize(
    "before, change",
    [
        ("seq 100 >f", "sed -i '10s/.*/ten/; 50d; $a more' f"),
        ("printf 'no newline' >f; echo newline >g", "echo >>f; printf newline >g; printf x >h"),
        (r"printf 'a\r\n-- b\r\n\377\n' >f", r"printf 'a\r\n++ c\r\n\376\n' >f"),
        (": >empty; echo x >full; : >grows", "rm empty; : >full; : >new; echo x >grows"),
        ("echo x >f; echo x >g; chmod +x g", "chmod +x f; chmod -x g; echo y >>g"),
        ("ln -s a l; ln -s b m; echo x >f", "ln -sfn b l; rm m f; echo x >m; ln -s l f; ln -s f new"),
        (
            "mkdir -p d/e; echo 1 >d/e/f; echo 2 >d/g; echo 3 >h",
            "mv d x; echo more >>x/g; mv h i; chmod +x i",
        ),
        ("echo x >f; mkdir d; echo y >d/g", "mv f t; mv d f; mv t d"),
        ("echo 1 >a; echo 2 >b", "mv a t; mv b a; mv t b"),
        (
            "echo x >'a b'; : >'c d'; echo y >'e\"\\f'",
            "echo y >'a b'; mv 'e\"\\f' 'g\th é'; rm 'c d'; echo x >'i\nj'",
        ),
    ],
)
def test_git_apply_accepts_it_in_both_directions(box, before, change):
    prepare(box, before)
    copy = box.outside / "copy"
    box.native("cp", "-a", box.work, copy, check=True)
    original = files(copy)
    act(box, change)
    with open(box.root / "patch", "wb") as patch:
        box.cli("diff", stdout=patch, check=True)
    for direction, expected in (([], files(box.work)), (["-R"], original)):
        if direction and "ln -s" in before and not git_brings_a_symlink_back(box):
            pytest.skip("the patch applies, but this git cannot reverse a symlink's change into a file")
        applied = box.native("git", "apply", *direction, patch.name, cwd=copy)
        assert applied.returncode == 0, applied.stderr + diff(box)
        assert files(copy) == expected


def test_the_change_is_net(box):
    prepare(box, "echo same >f; echo 1 >g; mkdir d; echo x >d/h")
    act(box, "echo other >f; echo same >f; echo x >temp; rm temp; mv d e; mv e d; echo 2 >g; echo 3 >g")
    assert diff(box) == "diff --git a/g b/g\n--- a/g\n+++ b/g\n@@ -1 +1 @@\n-1\n+3\n"


def test_binary_files_and_git_are_named_and_the_rest_still_applies(box):
    prepare(box, r"git init -q; echo 1 >text; printf 'a\0' >image; git add .; git commit -qm first")
    act(box, r"echo 2 >text; printf 'b\0' >image; printf '\0' >zero; mkdir empty; git commit -qam second")
    patch = diff(box)
    remarks = patch.partition("diff --git")[0]
    assert "Binary files a/image and b/image differ\n" in remarks and "/dev/null and b/zero" in remarks
    assert "# added: empty" in remarks and patch.count(".git") == 1 and "# not shown: .git (" in remarks
    box.native("git", "apply", "-R", input=patch, check=True)
    assert (box.work / "text").read_text() == "1\n"


def test_stat_and_path_filters(box):
    prepare(box, r"mkdir src; seq 3 >src/a.c; echo x >src.txt; printf '\0' >bin")
    act(box, r"seq 2 5 >src/a.c; rm src.txt; printf '\0\0' >bin")
    assert [" ".join(line.split()) for line in diff(box, "--stat").splitlines()] == [
        "bin | Bin 1 -> 2 bytes",
        "src/a.c | 3 ++-",
        "src.txt | 1 -",
        "3 files changed, 2 insertions(+), 2 deletions(-)",
    ]
    (box.outside / "alias").symlink_to(box.work)
    for path in ("src", "src/", "./src/a.c", "*.c", box.work / "src", box.outside / "alias/src"):
        assert diff(box, "--", path).count("diff --git") == 1
    assert diff(box, "--", "untouched") == ""


def test_later_changes_are_pointed_out(box):
    prepare(box, "echo 1 >f")
    act(box, "echo 2 >f")
    prepare(box, "echo 3 >f; echo unrelated >g")
    assert diff(box).startswith("# changed since the session ended: f ") and "unrelated" not in diff(box)


def test_names_and_contents_cannot_drive_the_terminal(box):
    act(box, r"""printf 'text\033]0;title\007\n' >"$(printf 'name\033[2J')" """)
    term = Terminal(box)
    term.type(quoted("env", "NO_COLOR=1", AGENTTRACE, "diff") + "\n")
    assert term.status() == 0
    term.close()
    assert "title" in term.seen and "\033" not in term.seen
    assert "\033" not in undo(box).stdout and not os.listdir(box.work)


@pytest.mark.parametrize("command", ["diff", "undo"])
def test_a_path_in_the_sessions_place_is_explained(box, command):
    prepare(box, "echo a >gone.txt")
    act(box, "rm gone.txt; mkdir src; echo b >notes.txt")
    for path in ("gone.txt", "notes.txt", "src"):
        result = box.cli(command, path)
        assert result.returncode == 65 and "put '--' before it" in result.stderr
        assert box.cli(command, "--", path).returncode == 0


@pytest.mark.parametrize("folder", [".", "sub"])
def test_git_apply_takes_binary_files_also_in_a_subdirectory(box, folder):
    noise = "head -c 70000 /dev/urandom"
    prepare(box, f"git init -q; mkdir -p sub; cd {folder}; {noise} >changed; printf 'a\\0' >deleted")
    before, workspace = snapshot(box.work), box.work / folder
    act(box, f"{noise} >changed; rm deleted; printf '\\0' >added", ["--workspace", workspace], cwd=workspace)
    after, patch = snapshot(box.work), diff(box, "--binary", cwd=workspace)
    box.native("git", "apply", "-R", input=patch, cwd=workspace, check=True)
    assert snapshot(box.work) == before
    box.native("git", "apply", input=patch, check=True)
    assert snapshot(box.work) == after
