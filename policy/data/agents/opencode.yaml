# opencode. It works with many providers: see ../providers.yaml.
commands: [opencode]
packages: [opencode-ai]
executables:
  names: [opencode, opencode.exe, .opencode]
  near: [.opencode]
credentials: [OPENCODE_API_KEY, OPENCODE_AUTH_CONTENT, OPENCODE_CONSOLE_TOKEN, OPENCODE_SERVER_PASSWORD]
relocated_by:
  XDG_CONFIG_HOME: .config
  XDG_CACHE_HOME: .cache
  XDG_DATA_HOME: .local/share
  XDG_STATE_HOME: .local/state
state:
  - "~/.config/opencode/**"
  - "~/.cache/opencode/**"
  - "~/.local/share/opencode/**"
  - "~/.local/state/opencode/**"
  - "~/.local/share/opentui/**"
  - "${OPENCODE_CONFIG_DIR[@]}/**"
  - "${OPENCODE_DB[@]}{,-wal,-shm,-journal}"
harmless:
  - "~/.local/share/opencode/{log,snapshot,storage,tool-output,plans,repos,worktree,opencode*.db*}/**"
  - "~/.local/state/opencode/**"
  - "~/.cache/opencode/{*.json*,version,bin/ripgrep*/**}"
  - "${OPENCODE_DB[@]}{,-wal,-shm,-journal}"
flagged:
  - "~/.config/opencode/{opencode.json,opencode.jsonc,.gitignore,package.json,package-lock.json,node_modules/**}"
  - "${OPENCODE_CONFIG_DIR[@]}/{.gitignore,package.json,package-lock.json,node_modules/**}"
  - "~/.cache/opencode/{bin,packages,node_modules,skills}/**"
  # Its terminal interface keeps the parsers for syntax highlighting here.
  - "~/.local/share/opentui/**"
settings: [.config/opencode/opencode.json, .config/opencode/opencode.jsonc, .config/opencode/AGENTS.md]
shared: [.config/opencode/skills, .config/opencode/agents, .config/opencode/commands]
conversations: [.local/share/opencode/opencode.db]
login:
  files: [.local/share/opencode/auth.json, .local/share/opencode/mcp-auth.json]
  stores: ["~/.local/share/opencode/opencode*.db*", "${OPENCODE_DB[@]}{,-wal,-shm,-journal}"]
  urls: ["https://auth.openai.com/oauth/authorize", "https://opencode.ai/auth", "https://github.com/login/device"]
api:
  hosts: [opencode.ai, models.dev, api.anthropic.com, api.openai.com, auth.openai.com, chatgpt.com,
          generativelanguage.googleapis.com, openrouter.ai]
  providers: ["*"]
  url_variables: [ANTHROPIC_BASE_URL, OPENAI_BASE_URL, OPENCODE_MODELS_URL]
  url_files: [.config/opencode/opencode.json, .config/opencode/opencode.jsonc]
  url_keys: [baseURL]
  variable_keys: [apiKey]
task:
  subcommand: [run]
  args: ["--", "{task}"]
steps:
  transcripts: ["**/opencode*.db-wal"]
  # All its sessions share the database. One with a parent is a subagent's.
  prompts: |
    SELECT m.id, m.time_created, json_extract(p.data, '$.text')
    FROM session s CROSS JOIN message m ON m.session_id = s.id CROSS JOIN part p ON p.message_id = m.id
    WHERE s.time_updated >= :start AND instr(s.directory || '/', :workspace || '/') = 1 AND s.parent_id IS NULL
      AND m.time_updated >= :since AND json_extract(m.data, '$.role') = 'user'
      AND json_extract(p.data, '$.type') = 'text' AND json_extract(p.data, '$.synthetic') IS NOT 1
  tool_calls: |
    SELECT json_extract(p.data, '$.callID'), p.time_created,
      coalesce(json_extract(p.data, '$.state.input.command'), json_extract(p.data, '$.state.input.filePath')),
      json_extract(p.data, '$.tool'), json_extract(p.data, '$.state.input.patchText')
    FROM session s CROSS JOIN part p ON p.session_id = s.id
    WHERE s.time_updated >= :start AND instr(s.directory || '/', :workspace || '/') = 1
      AND p.time_updated >= :since AND json_extract(p.data, '$.state.status') != 'pending'
optional:
  hosts: ["registry.*.*", api.github.com]
  lists_parents: true
