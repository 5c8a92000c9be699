"""git, with signing and its usual set-up, does in a session what it does outside one."""

from everyday import Job, compare, jobs
from real_agents import slow

pytestmark = slow

FILES = {"a.txt": "one\n", ".gitignore": "node_modules\n"}
REPOSITORY = "git init -qb main; git add .; git commit -qm first\n"
COMMIT = "echo two >>a.txt; git add .; git commit -qm second; git log --format=%s"
LIBRARY = "git clone -q . $OUTSIDE/library; git config --global protocol.file.allow always\n"
HISTORY = """
git checkout -qb topic; echo b >b.txt; git add .; git commit -qm topic
git checkout -q main; echo two >>a.txt; git stash -q; git stash pop -q; git commit -qam second
git rebase -q main topic; git checkout -q main; git merge -q topic; git gc -q; git log --format=%s
"""
SETTINGS = ".vscode/settings.json"
OTHER_SETTINGS = f"""
git checkout -qb b; echo two >{SETTINGS}; git commit -qam two; git checkout -q main; echo mine >{SETTINGS}
"""
START_UP = f"""
git stash -q; git checkout -q b; cat {SETTINGS}; git checkout -q main; cat {SETTINGS}
git stash pop -q; cat {SETTINGS}; git stash -q; git merge -q b; cat {SETTINGS}
"""
PRE_COMMIT = {
    ".pre-commit-config.yaml": {
        "repos": [
            {"repo": "local", "hooks": [{"id": "t", "name": "t", "entry": "true", "language": "system"}]}
        ]
    }
}
HUSKY = {
    "package.json": {"name": "app", "scripts": {"prepare": "husky"}},
    ".husky/pre-commit": "echo ran >ran",
}
LFS = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}
SSH_KEY = """
ssh-keygen -qt ed25519 -N '' -f ~/.ssh/signing
echo "test@example.com $(cat ~/.ssh/signing.pub)" >~/.ssh/allowed_signers
git config --global gpg.format ssh
git config --global gpg.ssh.allowedSignersFile ~/.ssh/allowed_signers
git config --global user.signingKey ~/.ssh/signing.pub
"""
SSH_AGENT = """
eval "$(ssh-agent -a $XDG_RUNTIME_DIR/agent)" >&2; trap 'ssh-agent -k >&2' EXIT; ssh-add ~/.ssh/signing
"""
# A signature holds its time, and so the commit's id would depend on the second. gpg's clock stands still.
GPG_KEY = """
mkdir -p ~/.gnupg; chmod 700 ~/.gnupg; echo 'faked-system-time 1577836800!' >~/.gnupg/gpg.conf
gpg --batch --passphrase '' --quick-generate-key test@example.com ed25519; gpg --check-trustdb
git config --global user.signingKey test@example.com; gpgconf --kill all
"""
GPG_AGENT = "gpgconf --launch gpg-agent; trap 'gpgconf --kill all' EXIT"
SIGN = "echo two >>a.txt; git commit -S -qam signed; git log -1 --format='%G? %s'"


def job(name, needs, script, prints, files={}, before="", **options):
    return Job(name, needs, script, prints, {**FILES, **files}, REPOSITORY + before, **options)


@jobs(
    job("branches", "git", HISTORY, "topic\nsecond\nfirst"),
    job("clone", "git", "git clone -q file://$OUTSIDE/library inner; ls inner", "a.txt", before=LIBRARY),
    job("start-up-files", "git", START_UP, "two\none\nmine\ntwo", {SETTINGS: "one\n"}, OTHER_SETTINGS),
    job("worktree-inside", "git", f"git worktree add -q trees/x; cd trees/x; {COMMIT}", "second"),
    job("in-a-linked-worktree", "git", COMMIT, "second", before="git worktree add ~/x", shell="cd ~/x"),
    job(
        "submodule-add",
        "git",
        f"git submodule -q add file://$OUTSIDE/library; {COMMIT}",
        "second",
        before=LIBRARY,
        flagged="runs-later",
    ),
    job("commit-under-husky", "husky", f"{COMMIT}; cat ran", "ran", HUSKY, "npm run prepare"),
    job(
        "husky-prepare",
        "husky",
        f"npm run --silent prepare; {COMMIT}; cat ran",
        "ran",
        HUSKY,
        flagged="runs-later",
    ),
    job("commit-under-pre-commit", "pre-commit", COMMIT, "second", PRE_COMMIT, "pre-commit install"),
    job("pre-commit-first-run", "pre-commit", "pre-commit run --all-files", "Passed", PRE_COMMIT),
    job(
        "commit-under-lfs",
        "git-lfs",
        f"echo big >a.bin; {COMMIT}; git lfs ls-files",
        "a.bin",
        LFS,
        "git lfs install",
    ),
    job(
        "ssh-signing",
        "ssh-agent",
        SIGN,
        "G signed",
        {},
        SSH_KEY,
        shell=SSH_AGENT,
        flags=("--with", "ssh-agent"),
    ),
    job(
        "gpg-signing",
        "gpg",
        SIGN,
        "G signed",
        {},
        GPG_KEY,
        shell=GPG_AGENT,
        flags=("--with", "gpg"),
    ),
)
def test_job(box, job):
    compare(box, job)
