# OpenAI Codex. It runs each command inside bubblewrap.
commands: [codex]
packages: ["@openai/codex"]
executables:
  names: [codex, "codex-*-linux-*"]
  near:
    - "../vendor/*/*/codex"
    - "../node_modules/@openai/codex-linux-*/vendor/*/*/codex"
    - "../../codex-linux-*/vendor/*/*/codex"
nested_sandboxes: true
credentials: [OPENAI_API_KEY, CODEX_API_KEY, CODEX_ACCESS_TOKEN, "OPENAI_IDENTITY_TOKEN*", AZURE_OPENAI_API_KEY]
relocated_by: {CODEX_HOME: .codex}
state: ["~/.codex/**", "~/.codex/sessions/**", "${CODEX_SQLITE_HOME[@]}{,/*.sqlite*}", "/tmp/codex-*/**"]
harmless:
  - "~/.codex/{sessions,archived_sessions,log,tmp,.tmp,cache,secrets,worktrees,generated_images,*-locks,tui-*}/**"
  - "~/.codex/{*.sqlite*,*.jsonl,*.lock,*.log,version.json,installation_id}"
  - "${CODEX_SQLITE_HOME[@]}/*.sqlite*"
  - "/tmp/codex-*/**"
flagged:
  - "~/.codex/config.toml"
  - "~/.codex/{.[!e]*,*[-_]*.json}" # its markers and caches, which are new with every few versions
  - "~/.codex/{shell_snapshots,memories,plugins/cache,plugins/.*}/**"
  - "~/.codex/skills/.system/**"
settings: [.codex/config.toml, .codex/AGENTS.md]
shared: [.codex/prompts]
login:
  files: [.codex/auth.json, .codex/.credentials.json]
  stores: ["~/.codex/secrets/**", "~/.codex/.env"]
  urls: ["https://auth.openai.com/oauth/authorize", "https://auth.openai.com/codex/device"]
api:
  hosts: [api.openai.com, auth.openai.com, chatgpt.com]
  providers: [amazon-bedrock]
  url_variables: [OPENAI_BASE_URL, CODEX_OSS_BASE_URL]
  url_files: [.codex/config.toml]
  url_keys: [base_url, openai_base_url, chatgpt_base_url]
  variable_keys: [env_key]
task:
  subcommand: [exec]
  args: ["--", "{task}"]
supervision:
  args: [--no-daemon]
  unless: [exec, e, review, login, logout, mcp, plugin, app-server, remote-control, completion, update, doctor,
           sandbox, queue, features, help, --remote, --help, -h, --version, -V]
  reason: its shared background server would run commands outside this session
steps:
  calls: [' -l?c (?!if \[ -z "\$\{BASH_ENV|set -e; \. )(?!\S+=)']
  transcripts: ["**/sessions/**/rollout-*.jsonl"]
optional:
  hosts: [api.github.com, codeload.github.com, raw.githubusercontent.com]
  git_args: [' https://github\.com/openai/plugins\.git( |$)']
  tmux_args: ['^(display-message -p|show-options) ']
policy:
  file_rules:
    - name: agent-sandbox-mounts
      description: Its sandbox mounts /tmp, and makes empty mount points such as /tmp/.git there.
      programs: ["**/bwrap", "**/codex", "**/codex-*-linux-*"]
      paths: [/tmp, "/tmp/.*"]
      operations: [list, mkdir, rmdir]
      decision: allow
