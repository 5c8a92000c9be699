# Claude Code. Its optional sandbox needs --nested.
commands: [claude]
packages: ["@anthropic-ai/claude-code"]
executables:
  names: [claude, claude.exe, "claude/versions/*"]
credentials: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN, ANTHROPIC_FOUNDRY_API_KEY,
              AWS_BEARER_TOKEN_BEDROCK]
relocated_by: {CLAUDE_CONFIG_DIR: .claude}
state:
  - "~/.claude/**"
  - "~/.claude.json.*/**"
  - "~/.claude.lock/**"
  - "~/.cache/claude*/**"
  - "~/.local/state/claude/**"
  - "/tmp/claude-*/**"
  - "/tmp/cc-socks*/**"
  - "/proc/*/coredump_filter"
flagged: ["~/.claude.json", "~/.claude/settings*.json", "~/.claude/CLAUDE.md", "~/.claude/hooks/**"]
settings: [.claude.json, .claude/settings.json, .claude/CLAUDE.md, .claude/keybindings.json]
shared: [.claude/skills, .claude/commands, .claude/agents]
login:
  files: [.claude/.credentials.json]
  urls:
    - https://claude.com/cai/oauth/authorize
    - https://claude.ai/oauth/authorize
    - https://platform.claude.com/oauth/authorize
    - https://console.anthropic.com/oauth/authorize
api:
  hosts: [api.anthropic.com, platform.claude.com, console.anthropic.com, claude.ai]
  url_variables: [ANTHROPIC_BASE_URL]
  url_files: [.claude/settings.json]
  url_keys: [ANTHROPIC_BASE_URL]
task:
  args: [-p, "--", "{task}"]
steps:
  calls: [' && eval .* && pwd -P ']
  transcripts: ["**/projects/**/*.jsonl"]
optional:
  hosts: ["**.datadoghq.com", "**.sentry.io", statsig.anthropic.com, raw.githubusercontent.com]
  tmux_args: ['^(display-message -p|show|show-options|show-environment) ']
  writes: ["${XDG_DATA_HOME:-~/.local/share}/applications{,/claude-*}"]
