"""Python's tools do in a session what they do outside one."""

from everyday import REGISTRY, SECRET, Job, compare, jobs
from real_agents import slow
from registries import PYPI

pytestmark = slow

INDEX = f"{REGISTRY}/simple"
INDEX_WITH_LOGIN = INDEX.replace("//", f"//me:{SECRET}@")
SETTINGS = {
    "~/.config/pip/pip.conf": f"[global]\nindex-url = {INDEX_WITH_LOGIN}\n",
    "~/.config/uv/uv.toml": f'[[index]]\nurl = "{INDEX_WITH_LOGIN}"\ndefault = true\n',
}
PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n'
POETRY = f"""[tool.poetry]
name = "app"
version = "1"
description = ""
authors = []
dependencies = {{ python = "^3.9", greeter = "1.0" }}
source = [{{ name = "test", url = "{INDEX}", default = true }}]
"""
TOX = "[tox]\nskipsdist = true\n[testenv]\ndeps = greeter\ncommands = greeter\n"
UV_STATE = ("*/uv_cache.json", "*/RECORD")
PYENV = """
mkdir -p ~/.pyenv/versions/3.0.0/bin; ln -s /usr/bin/python3 ~/.pyenv/versions/3.0.0/bin/python
for name in 2to3 activate; do install /dev/null ~/.pyenv/versions/3.0.0/bin/$name; done
pyenv global 3.0.0; pyenv rehash
"""


def greets(name, needs, script, files={}, before="", **options):
    return Job(name, needs, script, "hello from greeter", {**SETTINGS, **files}, PYPI + before, **options)


@jobs(
    greets("venv-and-pip", "python3", "python3 -m venv v; v/bin/pip install greeter >&2; v/bin/greeter"),
    greets(
        "uv-pip-in-an-active-venv",
        "uv",
        "uv pip install greeter; greeter",
        before="uv venv",
        shell=". .venv/bin/activate",
        varies=UV_STATE,
    ),
    greets("uv-add", "uv", "uv add greeter; uv run greeter", {"pyproject.toml": PROJECT}, varies=UV_STATE),
    greets("uvx", "uvx", "uvx greeter"),
    greets("uvx-beside-an-installed-tool", "uvx", "uvx greeter", before="uv tool install greeter"),
    greets("uvx-moved", "uvx", "uvx greeter", shell="export UV_CACHE_DIR=~/c XDG_DATA_HOME=~/d"),
    greets("pipx-run", "pipx", "pipx run greeter", before="pipx run greeter; rm -r ~/.local/pipx/.cache"),
    greets(
        "poetry", "poetry", "poetry install --no-root >&2; poetry run greeter", {"pyproject.toml": POETRY}
    ),
    greets("tox", "tox", "tox -e py | grep ^hello", {"tox.ini": TOX}, varies=("*.log", "*/RECORD")),
    Job(
        "pytest-with-a-library-of-the-users",
        "pytest-3",
        "pytest-3 -q | grep -o '1 passed'",
        "1 passed",
        {"test_it.py": "def test(): import mine\n", "~/lib/mine.py": ""},
        shell="export PYTHONPATH=~/lib",
    ),
    Job(
        "pyenv-init-in-a-login-shell",
        "pyenv",
        "bash -lc 'pyenv local 3.0.0; pyenv rehash && python -c \"print(6 * 7)\"' 2>&1",
        "42",
        {"~/.profile": 'PATH=$TOOLS; eval "$(pyenv init - bash)"\n'},
        before=PYENV,
        shell="export TOOLS=$PATH; . ~/.profile",
    ),
)
def test_job(box, job):
    compare(box, job)
