"""The tools of Rust, Go, the JVM, Ruby and C, and task runners, do in a session what they do outside one."""

import pytest
from everyday import REGISTRY, SECRET, Job, Workbench, compare, jobs
from real_agents import slow
from registries import CARGO, GEMS, GO, MAVEN
from servers import overlay

pytestmark = slow

HELLO = "hello from greeter"
CRATE = {
    "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\n'
    'greeter = { version = "1", registry = "mine" }\n',
    "src/main.rs": "fn main() { greeter::greet() }",
    "~/.cargo/config.toml": f'[registries.mine]\nindex = "file:../outside/crates"\ntoken = "{SECRET}"\n',
}
MODULE = {
    "go.mod": "module app\n",
    "main.go": 'package main\nimport ("fmt"; "example.com/greeter")\n'
    "func main() { fmt.Println(greeter.Text) }",
    "~/.config/go/env": f"GOPROXY={REGISTRY}\nGOSUMDB=off\nGOFLAGS=-modcacherw\n",
}
MAIN = "public class Main { public static void main(String[] a) { System.out.println(Greeter.TEXT); } }"
POM = """<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId>
<parent><groupId>test</groupId><artifactId>greeter</artifactId><version>1.0</version></parent></project>"""
BUILDS_GREEN = "mvn -B validate | grep -o 'BUILD SUCCESS'"
GRADLE = "gradle --no-daemon --quiet"
GEMFILE = {
    "Gemfile": f"source '{REGISTRY}'\ngem 'greeter'\n",
    "~/.bundle/config": f'---\nBUNDLE_PATH: "vendor"\nBUNDLE_GEMS__EXAMPLE__COM: "me:{SECRET}"\n',
}
C = {"p.c": '#include <stdio.h>\nint main(void) { puts("built"); }\n'}
SCRIPT = "printf '#!/bin/sh\\necho made' >bin/made; chmod +x bin/made; made"


def maven_files(registry):
    mirror = f"<mirror><id>mine</id><mirrorOf>*</mirrorOf><url>{registry}/maven</url></mirror>"
    server = f"<server><id>mine</id><username>me</username><password>{SECRET}</password></server>"
    settings = f"<settings><mirrors>{mirror}</mirrors><servers>{server}</servers></settings>"
    return {"pom.xml": POM, "~/.m2/settings.xml": settings}


def gradle_files(registry):
    return {
        "build.gradle": f"""apply plugin: 'application'
            mainClassName = 'Main'
            repositories {{ maven {{ url '{registry}/maven' }} }}
            dependencies {{ implementation 'test:greeter:1.0@jar' }}""",
        "src/main/java/Main.java": MAIN,
        "~/.gradle/gradle.properties": f"org.gradle.parallel=true\nrepoPassword={SECRET}\n",
    }


@jobs(
    Job(
        "cargo-run",
        "cargo",
        "cargo run",
        HELLO,
        CRATE,
        CARGO,
        varies=("target/*",),
        shell="export CARGO_INCREMENTAL=0",
    ),
    Job("cargo-moved", "cargo", "cargo run", HELLO, CRATE, CARGO, shell="export CARGO_TARGET_DIR=~/target"),
    Job("sccache", "sccache", "sccache cc -c p.c; sccache --stop-server >&2; ls", "p.o", C),
    Job("go-run", "go", "go mod tidy; go vet; go run .", HELLO, MODULE, GO),
    Job("go-moved", "go", "go mod tidy; go run .", HELLO, MODULE, GO, shell="export GOPATH=~/elsewhere"),
    Job(
        "java",
        "javac",
        "javac -cp $OUTSIDE/maven/*/*/*/*.jar Main.java; java Main",
        HELLO,
        {"Main.java": MAIN},
        MAVEN,
    ),
    Job("maven-with-a-mirror", "mvn", BUILDS_GREEN, "SUCCESS", maven_files(REGISTRY), MAVEN),
    Job(
        "maven-offline",
        "mvn",
        "mvn -B validate | grep -o 'offline mode' | uniq",
        "offline mode",
        {"pom.xml": POM, "~/.m2/settings.xml": "<settings><offline>true</offline></settings>"},
    ),
    Job("gradle", "gradle", f"{GRADLE} run", HELLO, gradle_files(REGISTRY), MAVEN, varies=(".gradle/*",)),
    Job(
        "bundler",
        "bundle",
        "bundle install >&2; bundle exec ruby -e 'require %(greeter)'",
        HELLO,
        GEMFILE,
        GEMS,
    ),
    Job("rake", "rake", "rake", "raked", {"Rakefile": "task(:default) { puts 'raked' }"}),
    Job("rbenv-init", "rbenv", 'eval "$(rbenv init - bash)"; rbenv rehash; rbenv version-name', "system"),
    Job("make-with-ccache", "ccache", "make p.o p CC='ccache cc'; ./p", "built", C),
    Job(
        "meson-and-ninja",
        "meson",
        "CC=cc meson setup b >&2; ninja -C b >&2; b/p",
        "built",
        {**C, "meson.build": "project('p', 'c')\nexecutable('p', 'p.c')\n"},
        varies=("b/meson-*", "b/.ninja_*"),
    ),
    Job("just", "just", "just", "done", {"justfile": "all:\n  #!/bin/sh\n  echo done\n"}),
    Job(
        "task", "task", "task", "done", {"Taskfile.yml": {"version": "3", "tasks": {"default": "echo done"}}}
    ),
    Job("mise-run", "mise", "mise run it", "done", {"mise.toml": "tasks.it = 'echo done'"}, "mise trust"),
    Job(
        "direnv-path-add",
        "direnv",
        f"mkdir bin; {SCRIPT}; direnv exec . made",
        "made",
        {".envrc": "PATH_add bin\n"},
        before="direnv allow",
        shell='eval "$(direnv export bash)"',
    ),
)
def test_job(box, job):
    compare(box, job)


@jobs(
    Job("maven", "mvn", BUILDS_GREEN, "SUCCESS", maven_files("http://repo.test:4873")),
    Job("gradle", "gradle", f"{GRADLE} run", HELLO, gradle_files("http://repo.test:4873")),
)
def test_jvm_build_reaches_an_allowed_host_through_the_gate(box, job):
    bench = Workbench(box, job.needs)
    bench.put(job.files)
    bench.outside(MAVEN)
    names = [{"name": "test-names", "match": "repo.test", "resolve_to": "127.0.0.1"}]
    flags = [*overlay(box, dns_redirects=names), "--allow", "repo.test:4873"]
    assert job.prints in bench.inside(job.script, flags=flags)
    assert box.events(target="repo.test:4873", decision="allow")


@pytest.mark.parametrize(
    "tool, build, stop",
    [
        ("gradle", "gradle make", "--stop"),
        ("sccache", "echo int v$$\\; >>p.c; sccache cc -c p.c -o made", "--stop-server"),
    ],
    ids=["gradle", "sccache"],
)
def test_a_build_stays_in_the_session_while_the_users_daemon_runs(box, tool, build, stop):
    bench = Workbench(box, tool)
    bench.put({**C, "build.gradle": "task make { doLast { file('made').text = '' } }"})
    try:
        bench.outside(f"{build} >/dev/null 2>&1; rm made")
        bench.inside(build)
        assert box.events(target=box.work / "made", operation="create")
    finally:
        bench.outside(f"{tool} {stop}")
