"""diff, undo and redo of some of a session's steps, also while it runs."""

import json
import subprocess

import pytest
from harness import AGENTTRACE, PYTHON, wait_for
from observe import snapshot
from undoing import act, diff, prepare, undo


def steps(box, *commands, flags=()):
    """Runs each command as one step."""
    act(box, "; ".join(f"sh -ec '{command}'" for command in commands) + "; true", flags)


def texts(box):
    return {path.name: path.read_text() for path in box.work.iterdir() if path.is_file()}


def redo(box, *args, status=0):
    result = box.cli("redo", *args)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def listed(box, field):
    return [step[field] for step in json.loads(box.cli("steps", "--format", "json").stdout)["steps"]]


def changed_lines(patch):
    return [line for line in patch.splitlines() if line[0] in "+-" and line[:3] not in ("+++", "---")]


class Conversation:
    """A session that runs one command, as one step, each time that it is told to."""

    def __init__(self, box):
        script = 'echo $AGENTTRACE_SESSION; while read -r line; do sh -c "$line" </dev/null; echo done; done'
        self.run = box.spawn(AGENTTRACE, "run", "--", "sh", "-c", script, stdin=subprocess.PIPE)
        self.id = self.run.stdout.readline().strip()

    def do(self, command):
        print(command, file=self.run.stdin, flush=True)
        assert self.run.stdout.readline() == "done\n"

    def end(self):
        self.run.communicate()


def test_each_step_has_its_own_diff(box):
    prepare(box, "echo 0 >f")
    steps(box, "echo 1 >f", "echo 2 >f; echo new >g", "rm g", "cat f")
    assert changed_lines(diff(box, "--step", "1")) == ["-0", "+1"]
    assert changed_lines(diff(box, "--step", "2")) == ["-1", "+2", "+new"]
    assert changed_lines(diff(box, "--step", "last")) == ["-new"]
    assert changed_lines(diff(box, "--since", "2")) == ["-1", "+2"]
    assert diff(box, "--step", "4") == ""


def test_undo_and_redo_go_back_and_forth(box):
    prepare(box, "echo 0 >f")
    steps(box, "echo 1 >f", "echo 2 >f; echo new >g", "rm f")
    end = snapshot(box.work, times=True)
    undo(box, "--step", "last")
    assert texts(box) == {"f": "2\n", "g": "new\n"}
    undo(box, "--step", "2")
    assert texts(box) == {"f": "1\n"}
    assert listed(box, "undone") == [False, True, True]
    redo(box)
    assert texts(box) == {"f": "2\n", "g": "new\n"}
    redo(box)
    assert snapshot(box.work, times=True) == end and listed(box, "undone") == [False] * 3
    assert "nothing to redo" in redo(box, status=1).stderr
    undo(box, "--since", "1")
    assert texts(box) == {"f": "0\n"}
    report = box.cli("report").stdout
    assert "undo of step 3: 1 path changed" in report and "redo of step 2" in report


def test_a_file_that_a_later_step_changed_is_named_and_left_alone(box):
    steps(box, "echo 1 >f; echo 1 >g", "echo 2 >>f")
    assert "f (changed again by step 2)" in undo(box, "--step", "1", status=1).stdout
    assert texts(box) == {"f": "1\n2\n"} and "partly undone" in box.cli("steps").stdout
    undo(box, "--step", "1", "--force")
    assert texts(box) == {}
    redo(box)
    assert texts(box) == {"f": "1\n2\n"}


def test_redo_leaves_what_you_changed_after_the_undo(box):
    prepare(box, "echo 0 >f; echo 0 >g")
    steps(box, "echo 1 >f; echo 1 >g")
    undo(box)
    prepare(box, "sleep 0.02; echo mine >f")
    assert "skipped       f" in redo(box, status=1).stdout
    assert texts(box) == {"f": "mine\n", "g": "1\n"}


def test_while_the_session_runs(box):
    prepare(box, "echo 0 >f")
    session = Conversation(box)
    session.do("echo 1 >>f")
    session.do("echo 2 >>f")
    assert "tell the agent" in undo(box, "--step", "last").stderr
    assert texts(box) == {"f": "0\n1\n"}
    session.do("echo 3 >>f")
    assert changed_lines(diff(box, "--step", "3")) == ["+3"]
    undo(box, "--step", "3")
    redo(box)
    session.end()
    assert texts(box) == {"f": "0\n1\n3\n"}
    undo(box)
    assert texts(box) == {"f": "0\n"}


def test_your_edit_between_two_steps_outlives_the_undo_of_the_second(box):
    session = Conversation(box)
    session.do("echo 1 >>f")
    prepare(box, "echo mine >>f")
    session.do("echo 2 >>f")
    undo(box, "--step", "last")
    assert texts(box) == {"f": "1\nmine\n"}


def test_a_threads_burst_of_edits_is_over_when_the_next_step_begins(box):
    script = """
import subprocess, threading
def save():
    for number in range(100):
        with open(f"f{number}", "w") as file:
            file.write("saved")
    saved.set()
    threading.Event().wait()
saved = threading.Event()
saver = threading.Thread(target=save, daemon=True)
saver.start()
saved.wait()
while open(f"/proc/self/task/{saver.native_id}/stat").read().split()[2] != "S":
    pass
subprocess.run(["sh", "-c", "echo formatted >f99"])
"""
    assert box.run(PYTHON, "-c", script).returncode == 0
    assert not any(listed(box, "unattributed"))
    undo(box, "--step", "last")
    assert texts(box) == {f"f{number}": "saved" for number in range(100)}


@pytest.mark.parametrize("pause", [0, 0.3])
def test_a_file_that_stays_open_across_steps_cannot_be_attributed(box, pause):
    session = Conversation(box)
    session.do(
        "mkfifo go back; (exec 3>log; echo >back; cat go >&3; echo >back) >/dev/null & cat back >/dev/null"
    )
    session.do(f"sleep {pause}; echo late >go; cat back >/dev/null; echo 2 >f")
    session.end()
    assert listed(box, "unattributed")[1] == [str(box.work / "log")]
    assert "log (the change cannot be attributed" in undo(box, "--step", "2", status=1).stdout
    assert texts(box) == {"log": "late\n"}


@pytest.mark.parametrize(
    "change",
    [
        "mv d moved; echo 1 >>moved/link",
        "mv d ../outside; echo 1 >>../outside/d/link",
        "exec 3>>d/link; sleep 0.3; echo 1 >&3",
    ],
)
def test_a_write_through_another_hard_link_is_undone_under_both_names(box, change):
    prepare(box, "echo 0 >f; mkdir d; ln f d/link")
    writable = {"name": "out", "paths": [f"{box.outside}/**"], "decision": "allow"}
    steps(box, change, flags=box.policy({"extends": "coding-agent", "file_rules": [writable]}))
    undo(box, "--step", "1")
    assert texts(box) == {"f": "0\n"} and (box.work / "f").samefile(box.work / "d/link")


def test_two_sessions_in_one_checkout(box):
    prepare(box, "echo 0 >f")
    first = Conversation(box)
    first.do("echo first >>f; echo >own")
    second_id = act(box, "echo second >>f; echo $AGENTTRACE_SESSION").stdout.strip()
    first.end()
    assert f"f (session {second_id} changed it too)" in undo(box, first.id, status=1).stdout
    assert texts(box) == {"f": "0\nfirst\nsecond\n"}
    assert first.id in undo(box, second_id).stderr
    undo(box, first.id)
    assert texts(box) == {"f": "0\n"}


def test_a_granted_tree_is_covered(box):
    (box.outside / "f").write_text("kept")
    act(box, f"rm {box.outside}/f; touch {box.outside}/new", ["--rw", box.outside])
    assert f"deleted outside the workspace: {box.outside}/f" in diff(box)
    undo(box)
    assert {path.name: path.read_text() for path in box.outside.iterdir()} == {"f": "kept"}


def test_a_tree_that_is_granted_later_is_covered(box):
    (box.outside / "f").write_text("kept")
    session = Conversation(box)
    assert box.cli("allow", "--rw", box.outside).returncode == 0
    session.do(f"rm {box.outside}/f")
    undo(box, "--step", "last")
    assert (box.outside / "f").read_text() == "kept"


@pytest.mark.parametrize("which", [[], ["--step", "last"]])
@pytest.mark.parametrize("linked", [False, True])
def test_a_commit_is_undone_with_its_index_and_branch(box, linked, which):
    main = box.outside if linked else box.work
    prepare(box, f"cd {main}; git init -q; echo 0 >f; git add f; git commit -qm one")
    if linked:
        prepare(box, f"git -C {main} worktree add -q -b side {box.work}")

    def git_state():
        return box.native(
            "sh", "-ec", "git status -s; git log --format=%s; git fsck --no-dangling", check=True
        ).stdout

    steps(box, "echo 1 >f; git commit -qam two")
    prepare(box, "sleep 0.02; git update-index --force-write-index; git status")
    undo(box, *which)
    assert git_state() == "one\n" and texts(box)["f"] == "0\n"
    redo(box)
    assert git_state() == "two\none\n" and texts(box)["f"] == "1\n"


def test_git_status_between_two_undos_is_no_obstacle(box):
    prepare(box, "git init -q; echo 0 >f; git add f; git commit -qm one")
    steps(box, "echo 1 >f; git commit -qam two", "echo 2 >f; git commit -qam three")
    undo(box, "--since", "2")
    prepare(box, "sleep 0.02; git update-index --force-write-index")
    undo(box, "--since", "1")
    assert box.native("sh", "-c", "git status -s; git log --format=%s").stdout == "one\n"


def test_a_sparse_file_does_not_use_up_the_cap(box):
    box.native("sh", "-ec", "truncate -s 2G sparse; echo source >f", check=True)
    result = act(box, ": >>sparse; echo lost >f")
    assert "not undoable" not in result.stderr
    undo(box)
    assert (box.work / "f").read_text() == "source\n"


def test_the_cap_sheds_the_oldest_states_between_steps(box):
    prepare(box, "yes 0 | head -c 100000 >f")
    rewrites = [f"yes {number} | head -c 100000 >f" for number in range(1, 7)]
    steps(box, *rewrites, flags=["--undo-max-size", "350K"])
    assert "not undoable  f" in undo(box, "--since", "2", "--dry-run", status=1).stdout
    undo(box, "--step", "6")
    assert texts(box) == {"f": "5\n" * 50000}
    undo(box)
    assert texts(box) == {"f": "0\n" * 50000}


def test_run_says_at_once_what_it_could_not_keep(box):
    prepare(box, "yes | head -c 100000 >big")
    with open(box.root / "said", "w") as said:
        script = "echo >big; cat"
        flags = ["--undo-max-size", "20K"]
        box.spawn(AGENTTRACE, "run", *flags, "sh", "-c", script, stdin=subprocess.PIPE, stderr=said)
    wait_for(lambda: "not undoable: big" in (box.root / "said").read_text(), "the notice")


@pytest.mark.parametrize("size", [20_000, 400_000])
def test_a_damaged_copy_is_named_and_never_restored(box, size):
    prepare(box, f"yes | head -c {size} >f")
    act(box, "echo new >f")
    [copy] = [path for path in box.sessions.glob("*/undo/objects/*") if path.is_file()]
    with open(copy, "r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))
    assert "not undoable  f (" in undo(box, status=1).stdout
    assert texts(box) == {"f": "new\n"}


def test_half_a_journal_is_refused(box):
    prepare(box, "for n in $(seq 40); do echo old >$n; done")
    act(box, "for n in *; do echo new >$n; done")
    [journal] = box.sessions.glob("*/undo/journal")
    records = journal.read_bytes()
    journal.write_bytes(records[: len(records) // 2].ljust(len(records), b"\0"))
    assert "damaged" in undo(box, status=65).stderr
    assert set(texts(box).values()) == {"new\n"}
    assert "damaged" in undo(box, "--force", status=1).stdout
    assert set(texts(box).values()) <= {"old\n", "new\n"} and texts(box)["1"] == "old\n"


@pytest.mark.parametrize(
    "args, status, words",
    [
        (["--step", "9"], 1, "has no step 9"),
        (["--step", "0"], 64, "a number from 1"),
        (["--prompt", "last"], 1, "no prompts are known"),
        (["--step", "1", "--since", "1"], 64, "cannot be given together"),
    ],
)
def test_a_bad_choice_changes_nothing(box, args, status, words):
    steps(box, "echo 1 >f")
    assert words in undo(box, *args, status=status).stderr
    assert texts(box) == {"f": "1\n"}


def test_a_steps_number_is_not_taken_for_the_start_of_a_sessions_id(box):
    steps(box, "echo >older")
    [older] = box.sessions.iterdir()
    older.rename(box.sessions / "2abcdef01234")
    steps(box, "echo >first", "echo >second")
    assert "--step 2" in undo(box, "2", status=65).stderr
    assert set(texts(box)) == {"older", "first", "second"}
    undo(box, "2abcdef")
    assert set(texts(box)) == {"first", "second"}


def test_a_second_undo_of_the_last_step_tells_how_to_go_further_back(box):
    steps(box, "echo >first", "echo >second")
    assert "give a number" not in undo(box, "--step", "last").stderr
    assert "give a number" in undo(box, "--step", "last").stderr
    assert set(texts(box)) == {"first"}
