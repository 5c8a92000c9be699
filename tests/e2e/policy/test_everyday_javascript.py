"""JavaScript's tools do in a session what they do outside one."""

from everyday import REGISTRY, SECRET, Job, Workbench, compare, jobs
from real_agents import slow
from registries import NPM

pytestmark = slow

HELLO = "hello from greeter"
NPMRC = f"registry={REGISTRY}/\n//127.0.0.1:4873/:_authToken={SECRET}\naudit=false\nupdate-notifier=false\n"
APP = {"package.json": {"name": "app", "version": "1.0.0", "license": "MIT"}, "~/.npmrc": NPMRC}
PNPM_STATE = ("node_modules/.modules.yaml", "node_modules/.pnpm-workspace-state*")
BERRY = "node $NODE_MODULES/berry/bin/yarn.js"
YARNRC = f"npmRegistryServer: {REGISTRY}\nnpmAuthToken: {SECRET}\nunsafeHttpWhitelist: [127.0.0.1]\n"
JEST = {
    "package.json": {"name": "app", "scripts": {"test": "jest"}},
    "sum.test.js": "test('adds', () => expect(1 + 1).toBe(2))",
    "~/.npmrc": f"registry={REGISTRY}/\n",
}
NODE_VERSIONS = """
for version in v20.0.0 v22.0.0; do
    folder=~/.local/share/fnm/node-versions/$version/installation/bin; mkdir -p $folder
    printf '#!/bin/sh\\necho %s' $version >$folder/node; chmod +x $folder/node
done
fnm default v20.0.0
"""


def app(name, needs, script, **options):
    return Job(name, needs, script, HELLO, {**APP, **options.pop("files", {})}, **{"before": NPM, **options})


@jobs(
    app("npm-install", "npm", "npm install greeter >&2; node_modules/.bin/greeter"),
    app("npm-ci", "npm", "npm ci >&2; npm exec greeter", before=NPM + "npm install greeter"),
    app("npx", "npx", "npx --yes greeter"),
    app("npm-moved-cache", "npm", "npx --yes greeter", shell="export npm_config_cache=~/elsewhere"),
    app("npm-bin-on-path", "npm", "npm i greeter >&2; greeter", shell="PATH=$PWD/node_modules/.bin:$PATH"),
    app("pnpm-first-use", "pnpm", "pnpm add greeter >&2; pnpm exec greeter", varies=PNPM_STATE),
    app(
        "pnpm-after-an-install-outside",
        "pnpm",
        "pnpm add greeter >&2; pnpm exec greeter; pnpm store path",
        before=NPM + "pnpm add waver",
        shell="export PNPM_HOME=~/.local/share/pnpm; PATH=$PNPM_HOME:$PATH",
        varies=PNPM_STATE,
    ),
    app("pnpm-dlx", "pnpm", "pnpm --silent dlx greeter"),
    app(
        "yarn-classic",
        "yarn",
        "yarn add greeter >&2; yarn --silent greeter",
        files={"~/.yarnrc": f'registry "{REGISTRY}"\n'},
    ),
    app(
        "yarn-berry",
        "yarn",
        f"{BERRY} add greeter >&2; {BERRY} greeter",
        files={"~/.yarnrc.yml": YARNRC},
        varies=(".yarn/install-state.gz",),
    ),
    app("bun", "bun", "bun add greeter >&2; bun run --silent greeter"),
    Job("deno", "deno", "deno run main.ts", "2", {"main.ts": "console.log(1 + (1 as number))"}),
    Job(
        "jest-and-a-commit",
        "jest",
        "npm test >&2; git add .; git commit -qm tests; git log --oneline",
        "tests",
        JEST,
        before="git init -q",
    ),
    Job("fnm-first-use", "fnm", 'eval "$(fnm env --shell bash)"; fnm list', "system"),
    Job("fnm-env", "fnm", 'eval "$(fnm env --shell bash)"; node', "v20.0.0", before=NODE_VERSIONS),
    Job("fnm-exec", "fnm", "fnm exec --using 22 node", "v22.0.0", before=NODE_VERSIONS),
    Job(
        "fnm-use-replaces-a-link-on-path",
        "fnm",
        'eval "$(fnm env --shell bash)"; fnm use 22; node',
        "v22.0.0",
        before=NODE_VERSIONS,
        flagged="runs-later",
    ),
)
def test_job(box, job):
    compare(box, job)


def test_one_project_is_worked_on_inside_and_outside_by_turns(box):
    bench = Workbench(box, "pnpm git")
    bench.put({**APP, ".gitignore": "node_modules\n"})
    bench.outside(NPM)
    steps = [
        "git init -q; pnpm add waver",
        "pnpm add greeter; git add .; git commit -qm both",
        "pnpm exec greeter; git checkout -qb less; pnpm remove waver; git commit -qam less",
        "git checkout -q -; pnpm install --frozen-lockfile; pnpm exec waver",
        "git merge -q less; pnpm install --frozen-lockfile --offline",
        "pnpm exec greeter; test ! -e node_modules/waver; git diff --exit-code",
    ]
    start_over = bench.starting_over()
    for step in steps:
        bench.outside(step)
    tree = bench.tree(PNPM_STATE)
    start_over()
    for turn, step in enumerate(steps):
        (bench.inside if turn % 2 else bench.outside)(step)
    assert bench.tree(PNPM_STATE) == tree
