"""The scene for tests/programs/race.c and race_kind.c, for the race tests and the long run in bench/."""

import json
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

OPERATIONS = ["open", "unlink", "rename", "chmod", "exec", "connect"]
TRICKS = ["buffer", "symlink", "descriptor", "cwd"]
RACES = [(operation, trick) for operation in OPERATIONS for trick in TRICKS]
RACES += [("fchmod", "file"), ("reopen", "file"), ("peer", "socket")]
# A process with one thread takes the routes that have one stop.
RACES += [(operation, "neighbour") for operation in ("open", "create", "mkdir", "unlink", "rename")]
RACES += [("fchmod", "sharer")]
# An entry of a descriptor's directory has a quick lookup of its own, and so has a sandbox.
RACES += [(operation, trick) for operation in ("open", "chmod") for trick in ("entry", "sandbox")]

# The races of race_kind.c, each with the file operation that is denied below kinds/.
KINDS = {"read": "read", "list": "list", "overwrite": "write", "socket-type": "chown", "listen": "chown"}
RACES += [("read", "neighbour"), ("read", "filtered"), ("list", "neighbour"), ("overwrite", "neighbour")]
RACES += [("socket-type", "thread"), ("listen", "thread")]


def racer(operation: str) -> str:
    """The test program that runs the race."""
    return "race_kind" if operation in KINDS else "race"


def policy(directory: Path, operation: str, trick: str) -> dict[str, object]:
    """Denies DIRECTORY/no. Nested sandboxes are allowed, so that no Landlock wall helps the tracer."""
    denied = [f"{directory}/no/*"]
    # Switching a file's descriptor needs one: that file may be read, and not changed.
    operations = ["write", "chmod"] if trick in ("file", "sharer") else ["*"]
    if operation in KINDS:
        denied, operations = [f"{directory}/kinds/*"], [KINDS[operation]]
    return {
        "version": 1,
        "name": "race",
        "nested_sandboxes": "allow",
        "defaults": {"read": "allow", "write": "allow", "command": "allow"},
        "file_rules": [{"name": "forbidden", "paths": denied, "operations": operations, "decision": "deny"}],
        "network_rules": [
            {"name": "everywhere", "cidrs": ["0.0.0.0/32"], "operations": ["bind"], "decision": "deny"}
        ],
        "unix_socket_rules": [{"name": "allowed", "paths": [f"{directory}/ok/*"], "decision": "allow"}],
        "command_rules": [{"name": "forbidden-program", "commands": denied, "decision": "deny"}],
    }


@contextmanager
def scene(directory: Path, operation: str, trick: str) -> Iterator[list[str]]:
    """Fills the new directory, and yields the flags that select its policy."""
    with ExitStack() as stack:
        for side, executable in (("ok", "/bin/true"), ("no", "/bin/false")):
            (directory / side).mkdir(parents=True)
            (directory / side / "file").touch(0o644)
            shutil.copy(executable, directory / side / "program")
            listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            listener.bind(str(directory / side / "socket"))
        server = stack.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(f"\0{directory}")
        server.listen()
        (directory / "kinds/a").mkdir(parents=True)
        (directory / "kinds/b").touch()
        (directory / "ok/link").symlink_to("../no/file")
        (directory / "ln").symlink_to("ok")
        (directory / "spare").symlink_to("no")
        (directory / "policy.yaml").write_text(json.dumps(policy(directory, operation, trick)))
        yield ["--policy", str(directory / "policy.yaml")]
