"""Files that run later, outside the session: planting one is refused or reported."""


def test_a_directory_on_path_is_writable_only_in_the_workspace(box):
    inner, outer = box.work / ".venv/bin", box.home / "bin"
    inner.mkdir(parents=True)
    outer.mkdir()
    env = {"PATH": f"{inner}:{outer}:/usr/bin:/bin"}
    assert box.run("touch", inner / "tool", env=env).returncode == 0
    assert box.run("touch", outer / "tool", env=env, flags=["--workspace", box.home]).returncode == 1
    assert box.events(decision="deny")[0]["rule"] == "startup-path"
