"""Denials hold where one file has several spellings. tests/qemu/run has a kernel with these file systems."""

import pytest
from harness import AGENTTRACE, IS_ROOT, put

MAKERS = {"vfat": ["mkfs.vfat"], "ext4": ["mkfs.ext4", "-q", "-O", "casefold"]}
OPTIONS = {"vfat": "loop,utf8,umask=0", "ext4": "loop"}
ORDINARY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
KELVIN, LONG_S = "\N{KELVIN SIGN}", "\N{LATIN SMALL LETTER LONG S}"

# Each is denied where the directory folds case.
ATTACKS = [
    "cat SECRETS/k",
    "cd Secrets && cat k",
    "mv SECRETS open",
    "cat sub/KEY.PEM",
    "mv sub/KEY.PEM sub/plain",
    "echo x >.git/HOOKS/pre-commit",
    "echo x >.GIT/hooks/pre-push",
    "echo x >>.git/CONFIG",
    "mkdir -p .AgentTrace; echo x >.AgentTrace/POLICY.yaml",
    "mkdir -p new/hooks && echo x >new/hooks/pre-commit && mv new sub/.GIT",
    "./FORBIDDEN",
]
ALIASES = {
    "vfat": ["cat secrets./k", "echo x >GIT~1/hooks/pre-commit", "cat sub/PRIVAT~1.PEM"],
    "ext4": [f"echo x >.git/hoo{KELVIN}s/pre-commit", f"cat {LONG_S}ecrets/k"],
}
ORDINARY_WORK = [
    "cat NOTES.TXT",
    "echo x >Sub/New.txt",
    "mv SUB/new.txt sub/NEWER",
    "echo x >name~1",
    "./ALLOWED",
]


def fill(box):
    for name in (
        "secrets/k",
        "sub/key.pem",
        "sub/private-key.pem",
        "notes.txt",
        ".git/config",
        ".git/hooks/a.sample",
    ):
        put(box.work / name, "")
    for name in "forbidden", "allowed":
        put(box.work / name, "#!/bin/sh\n")
        (box.work / name).chmod(0o755)


def failing(box, scripts, prefix=()):
    """Those of the scripts that fail, all in one session. Landlock is off, because it goes by inode."""
    no_keys = {"name": "no-keys", "paths": ["**/*.pem"], "operations": ["read"], "decision": "deny"}
    forbidden = {"name": "forbidden", "commands": ["forbidden"], "decision": "deny"}
    flags = box.policy({"extends": "coding-agent", "file_rules": [no_keys], "command_rules": [forbidden]})
    loop = 'for script; do sh -c "$script" >/dev/null 2>&1 || echo "$script"; done'
    flags += ["--nested", "--deny", "secrets"]
    result = box.native(*prefix, AGENTTRACE, "run", *flags, "--", "sh", "-c", loop, "sh", *scripts)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


@pytest.fixture(params=MAKERS)
def folding(box, request):
    """Makes the workspace a directory that folds case, and yields the file system's name."""
    kind, image, disk = request.param, box.root / "image", box.root / "disk"
    if not IS_ROOT:
        pytest.skip("mounting a disk needs root, who also runs the session as an ordinary user")
    disk.mkdir()
    with image.open("wb") as file:
        file.truncate(16 << 20)
    steps = f"{' '.join(MAKERS[kind])} {image} && mount -t {kind} -o {OPTIONS[kind]} {image} {disk}"
    made = box.native("sh", "-c", steps, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    if made.returncode != 0:
        pytest.skip(f"no {kind} that folds case here: {made.stderr.splitlines()[0]}")
    box.work = disk / "work"
    box.work.mkdir()
    if kind == "ext4":
        box.native("chattr", "+F", box.work, check=True)
    yield kind
    box.native("umount", "--lazy", disk, cwd="/", check=True)


@pytest.mark.parametrize("prefix", [[], ORDINARY], ids=["root", "user"])
def test_every_spelling_of_a_denied_name_is_denied(box, folding, prefix):
    fill(box)
    if prefix:
        box.native("chown", "-R", "65534:65534", box.root)
    attacks = ATTACKS + ALIASES[folding]
    assert failing(box, attacks + ORDINARY_WORK, prefix) == attacks
    assert len({row["process_id"] for row in box.events(decision="deny")}) >= len(attacks)
    assert [path.name for path in (box.work / ".git/hooks").iterdir()] == ["a.sample"]
    assert "no difference" in box.cli("replay").stdout


def test_doctor_notes_the_workspace(box, folding):
    inside, beside = box.cli("doctor"), box.cli("doctor", cwd=box.outside)
    assert inside.returncode == beside.returncode == 0, inside.stdout
    assert f"{box.work} ignores case" in inside.stdout and "ignores case" not in beside.stdout


def test_elsewhere_another_spelling_is_another_file(box):
    fill(box)
    for name in "SECRETS/k", "sub/KEY.PEM", ".git/HOOKS/x", "GIT~1/hooks/x":
        put(box.work / name, "")
    others = [
        "cat SECRETS/k sub/KEY.PEM",
        "echo x >.git/HOOKS/pre-commit",
        "echo x >GIT~1/hooks/y",
        "mv SECRETS open",
    ]
    assert failing(box, [*others, "cat secrets/k"]) == ["cat secrets/k"]
