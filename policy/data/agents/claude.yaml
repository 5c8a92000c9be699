# Claude Code. Its optional sandbox needs --nested.
commands: [claude]
packages: ["@anthropic-ai/claude-code"]
executables:
  names: [claude, claude.exe, "claude/versions/*"]
credentials: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, ANTHROPIC_CUSTOM_HEADERS, "ANTHROPIC_IDENTITY_TOKEN*",
              "ANTHROPIC_FOUNDRY_*", ANTHROPIC_AWS_API_KEY, AWS_BEARER_TOKEN_BEDROCK, "CLAUDE_CODE_OAUTH_*",
              "CLAUDE_CODE_CLIENT_KEY*"]
relocated_by:
  CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json: .claude/.credentials.json
  CLAUDE_CODE_PLUGIN_CACHE_DIR: .claude/plugins
  CLAUDE_CONFIG_DIR: .claude
  CLAUDE_CONFIG_DIR/.claude.json: .claude.json
  ANTHROPIC_CONFIG_DIR: .config/anthropic
  XDG_CONFIG_HOME/anthropic: .config/anthropic
  XDG_CACHE_HOME: .cache
  XDG_STATE_HOME: .local/state
state:
  - "~/.claude/**"
  - "~/.claude/projects/**"
  - "~/.claude/plugins/**"
  - "~/.claude.json.*/**"
  - "~/.claude.lock/**"
  - "~/.cache/claude*/**"
  - "~/.local/state/claude/**"
  - "/tmp/claude-*/**"
  - "${CLAUDE_CODE_TMPDIR[@]}/claude-*/**"
  - "/tmp/cc-socks*/**"
  - "/proc/*/coredump_filter"
harmless:
  - "~/.claude/{projects,sessions,file-history,todos,tasks,teams,plans,backups,ide,uploads,feedback}/**"
  - "~/.claude/{cache,*-cache,debug,logs,statsig,telemetry,usage-data}/**"
  - "~/.claude/{*.jsonl,*.log,*.lock,*-cache.json,.last-*,.claude.json.*}"
  - "~/.claude/shell-snapshots/snapshot-*"
  - "~/.claude.{lock,json.*}/**"
  - "~/.cache/claude-cli-nodejs/**"
  - "~/.local/state/claude/**"
  - "/tmp/{claude-,cc-socks}*/**"
  - "${CLAUDE_CODE_TMPDIR[@]}/claude-*/**"
  - "/proc/*/coredump_filter"
flagged:
  - "~/.claude.json"
  - "~/.claude/{.*,*-*.json*}" # its markers and caches, which are new with every few versions
  - "~/.claude/rm-guard*/**"
  - "~/.claude/projects/*/memory/**"
  - "~/.claude/plugins/{marketplaces*/**,store/*,known_marketplaces.json*,blocklist.json*,*-cache.json*,.last*}"
settings: [.claude.json, .claude/settings.json, .claude/CLAUDE.md, .claude/keybindings.json]
shared: [.claude/skills, .claude/commands, .claude/agents]
conversations: [.claude/projects]
login:
  files: [.claude/.credentials.json, .config/anthropic]
  stores: ["~/.config/anthropic/**", "~/.claude/ide/*.lock", "~/.claude/sessions/*.key"]
  urls:
    - https://claude.com/cai/oauth/authorize
    - https://claude.ai/oauth/authorize
    - https://platform.claude.com/oauth/authorize
    - https://console.anthropic.com/oauth/authorize
api:
  hosts: [api.anthropic.com, platform.claude.com, console.anthropic.com, claude.ai, mcp-proxy.anthropic.com]
  key_hosts: [api.anthropic.com]
  providers: ["claude/*"]
  url_variables: &urls [ANTHROPIC_BASE_URL, ANTHROPIC_BEDROCK_BASE_URL, ANTHROPIC_BEDROCK_MANTLE_BASE_URL,
                        ANTHROPIC_AWS_BASE_URL, ANTHROPIC_VERTEX_BASE_URL, ANTHROPIC_GOOGLE_CLOUD_BASE_URL,
                        ANTHROPIC_FOUNDRY_BASE_URL]
  url_files: [.claude/settings.json]
  url_keys: *urls
task:
  args: [-p, "--", "{task}"]
steps:
  shell_calls: [' && eval .* && pwd -P ']
  transcripts: ["**/projects/**/*.jsonl"]
  # Tools' results, subagents' tasks and the output of its own commands are noted as the user's too.
  prompts: |
    SELECT json_extract(:line, '$.uuid'), json_extract(:line, '$.timestamp'), words
    FROM (SELECT coalesce(group_concat(iif(type = 'text', value, json_extract(value, '$.text')), ' '), '') AS words
          FROM json_each(:line, '$.message.content'))
    WHERE json_extract(:line, '$.type') = 'user'
      AND json_extract(:line, '$.message.content[0].type') IS NOT 'tool_result'
      AND json_extract(:line, '$.isSidechain', '$.isMeta', '$.isCompactSummary') NOT LIKE '%true%'
      AND words NOT LIKE '<local-command-%' AND words NOT LIKE '<command-name>%' AND words NOT LIKE '<bash-std%'
      AND words NOT LIKE '<task-notification>%' AND words NOT LIKE '[Request interrupted%'
  tool_calls: |
    SELECT json_extract(value, '$.id'), json_extract(:line, '$.timestamp'),
      coalesce(json_extract(value, '$.input.command'), json_extract(value, '$.input.file_path')),
      json_extract(value, '$.name'),
      coalesce(json_extract(value, '$.input.command'), json_extract(value, '$.input.file_path'),
               json_extract(value, '$.input'))
    FROM json_each(:line, '$.message.content')
    WHERE type = 'object' AND json_extract(value, '$.type') = 'tool_use'
optional:
  hosts: ["**.datadoghq.com", "**.sentry.io", statsig.anthropic.com, raw.githubusercontent.com]
  tmux_args: ['^(display-message -p|show|show-options|show-environment) ']
  writes: ["${XDG_DATA_HOME:-~/.local/share}/applications{,/claude-*}"]
policy:
  file_rules:
    - name: agent-download
      description: It has git fetch a marketplace into a temporary folder, which nothing loads until it is renamed.
      programs: [git]
      paths: ["${CLAUDE_CONFIG_DIR:-~/.claude}/plugins/marketplaces/*..~*/**"]
      decision: allow
