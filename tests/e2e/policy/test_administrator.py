"""The administrator's policy. Each run gets a mount namespace in which /etc is the test's own."""

import json
import os
import shutil

import pytest
from granting import Shell
from harness import AGENTTRACE, IS_ROOT, SOURCE, put
from servers import ADDRESS, Web


class Machine:
    def __init__(self, box):
        self.box = box
        self.file = box.root / "etc/agenttrace/policy.yaml"
        self.secret = box.work / "payroll/june"
        self.rule = {"name": "payroll", "paths": [f"{box.work}/payroll/**"], "decision": "deny"}
        put(self.secret, "figures\n")
        self.write({"file_rules": [self.rule]})
        for name in ("passwd", "group", "hosts"):
            shutil.copy(f"/etc/{name}", box.root / "etc")
        script = f'mount --bind {box.root}/etc /etc && exec "$@"'
        self.enter = ["unshare", "-m" if IS_ROOT else "-rm", "sh", "-c", script, "sh"]
        if (probe := box.native(*self.enter, "true")).returncode:
            pytest.skip(f"cannot make a mount namespace: {probe.stderr.strip()}")

    def write(self, content):
        put(self.file, content)
        self.file.chmod(0o644)
        self.file.parent.chmod(0o755)

    def cli(self, *words, **options):
        return self.box.native(*self.enter, AGENTTRACE, *words, **options)

    def sh(self, script, flags=(), **options):
        return self.cli("run", *flags, "--", "sh", "-c", script, **options)


@pytest.fixture
def machine(box):
    return Machine(box)


def opening(box, **rule):
    rule = {"name": "mine", "paths": [f"{box.work}/payroll/**"], "decision": "allow", **rule}
    return box.policy({"extends": "coding-agent", "file_rules": [rule]})


WAYS = {
    "rw": lambda box: ["--rw", "payroll"],
    "observe": lambda box: ["--policy", "observe"],
    "audit-only": lambda box: ["--audit-only"],
    "fast": lambda box: ["--fast"],
    "ask": lambda box: ["--ask", "--approval-timeout", "100ms"],
    "workspace": lambda box: ["--workspace", "payroll"],
    "a granting rule": lambda box: opening(box, grant=True),
    "a rule of the same name": lambda box: opening(box, name="administrator:payroll"),
    "a saved grant": lambda box: box.cli("allow", "--rw", "payroll", "--save") and [],
    "a variable": lambda box: box.env.update(AGENTTRACE_AUDIT_ONLY="1") or [],
}


@pytest.mark.parametrize("way", WAYS)
def test_nothing_lifts_a_denial(box, machine, way):
    flags = WAYS[way](box)
    assert box.sh("cat payroll/june", flags).stdout == "figures\n"
    result = machine.sh("cat payroll/june; echo ran", flags)
    assert result.stdout == "ran\n", result.stderr


@pytest.mark.parametrize("move", ["mv d/e/a.pay ~/.ssh/x", "ln d/e/a.pay ~/.ssh/x", "mv d ../d"])
def test_audit_only_does_not_let_a_file_move_out_from_under_a_denial(box, machine, move):
    machine.write(
        {"file_rules": [{"paths": [f"{box.work}/**/*.pay"], "operations": ["read"], "decision": "deny"}]}
    )
    for name in ("d/.git/hooks/pre-commit", "d/e/a.pay", "d/z/.git/hooks/pre-commit"):
        put(box.work / name, "figures\n")
    assert machine.sh(move, ["--audit-only"]).returncode == 1
    assert box.sh(move, ["--audit-only"]).returncode == 0


def test_a_redirect_cannot_lead_to_it(box, machine):
    flags = opening(box, paths=[f"{box.work}/decoy"], decision="redirect", redirect_to=str(machine.secret))
    assert box.sh("cat decoy", flags).stdout == "figures\n"
    result = machine.sh("cat decoy", flags)
    assert result.returncode == 78 and "redirect" in result.stderr


def test_a_live_grant_neither_lifts_nor_drops_it(box, machine):
    machine.write({"file_rules": [machine.rule], "forbid": ["with=docker"]})
    shell = Shell(box, ["--audit-only"], enter=machine.enter)
    for words in (["--rw", "payroll"], ["--with", "gh,docker"]):
        result = box.cli("allow", *words)
        assert result.returncode == 1 and "administrator" in result.stderr
    assert box.cli("allow", "--rw", box.work).returncode == 0
    assert not shell("cat payroll/june")
    shell.end()
    assert box.cli("replay").returncode == 0


def test_commands_and_hosts_are_denied_too(box, machine):
    with Web(box.outside) as server:
        script = f"touch a; curl -sf --noproxy '*' {ADDRESS}:{server.port}; curl -sf {ADDRESS}:{server.port}"
        host = {"cidrs": [f"{ADDRESS}/32"], "decision": "deny"}
        machine.write(
            {"command_rules": [{"commands": ["touch"], "decision": "deny"}], "network_rules": [host]}
        )
        flags = ["--audit-only", "--allow", f"{ADDRESS}:{server.port}"]
        machine.sh(script, flags)
        assert not server.seen and not (box.work / "a").exists()
        box.sh(script, flags)
        assert len(server.seen) == 2 and (box.work / "a").exists()


def test_the_hint_the_record_and_doctor_say_whose_rule_it_is(box, machine):
    result = machine.sh("cat payroll/june; echo >payroll/july")
    assert "administrator" in result.stderr and "--r" not in result.stderr
    assert {row["rule"] for row in box.events(decision="deny")} == {"administrator:payroll"}
    assert "/etc/agenttrace/policy.yaml" in box.cli("why").stdout
    findings = json.loads(box.cli("report", "--format", "json").stdout)["findings"]
    assert [finding["id"] for finding in findings] == ["denied-calls"]
    assert box.cli("replay", "--policy", "coding-agent").returncode == 0
    assert "/etc/agenttrace/policy.yaml: 1 denial" in machine.cli("doctor").stdout


def test_forbidden_options_stop_the_run_wherever_they_come_from(box, machine):
    machine.write({"forbid": ["no-undo", "--policy observe"]})
    assert machine.sh("true", ["--policy", "strict", "--no-undo=false"]).returncode == 0
    results = [machine.sh("true", flags) for flags in (["--no-undo"], ["--policy", "Observe"])]
    results.append(machine.sh("true", env={"AGENTTRACE_NO_UNDO": "1"}))
    put(box.home / ".config/agenttrace/config.yaml", "policy: observe\n")
    for result in [*results, machine.sh("true")]:
        assert result.returncode == 78 and "forbidden by the administrator" in result.stderr


@pytest.mark.parametrize(
    "content, flags, env",
    [
        ({"require": ["landlock"]}, ["--require", "seccomp"], {"AGENTTRACE_LANDLOCK_ABI": "0"}),
        ({"require": ["capabilities"]}, ["--audit-only"], {}),
        ({"network_rules": [{"domains": ["example.com"], "decision": "deny"}]}, ["--no-gate"], {}),
    ],
)
def test_a_required_layer_cannot_be_switched_off(box, machine, content, flags, env):
    assert machine.sh("true", flags, env=env).returncode == 0
    machine.write(content)
    result = machine.sh("true", flags, env=env)
    assert result.returncode == 77 and "required layer" in result.stderr


@pytest.mark.parametrize(
    "content, problem",
    [
        ("file_rules: [", "policy.yaml"),
        ({"forbid": ["no-undoo"]}, "no option"),
        ({"require": ["landlok"]}, "landlok"),
        ({"extends": "strict"}, "extends"),
        ({"file_rules": [{"paths": ["/srv/**"], "decision": "allow"}]}, "only deny"),
        ({"file_rules": [{"paths": ["${PROJECT_ROOT}/x"], "decision": "deny"}]}, "variable"),
    ],
)
def test_a_broken_file_stops_the_run(box, machine, content, problem):
    machine.write(content)
    result = machine.sh("touch ran")
    assert result.returncode == 78 and problem in result.stderr and not (box.work / "ran").exists()


@pytest.mark.parametrize("spoil", ["file", "directory", "owner"])
def test_a_file_that_others_could_write_stops_the_run_and_fails_doctor(machine, spoil):
    if spoil == "owner" and not IS_ROOT:
        pytest.skip("only root can give a file away")
    if spoil == "owner":
        os.chown(machine.file, 1, 1)
    else:
        (machine.file if spoil == "file" else machine.file.parent).chmod(0o777)
    result = machine.sh("true")
    assert result.returncode == 78 and "root" in result.stderr
    assert machine.cli("doctor").returncode == 77


def test_the_manuals_example_loads(machine):
    machine.write(
        (SOURCE / "docs/reference/administrator.md").read_text().split("```")[1].removeprefix("yaml")
    )
    assert machine.sh("true").returncode == 0
    assert machine.sh("true", flags=["--no-undo"]).returncode == 78
