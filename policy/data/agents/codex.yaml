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
conversations: [.codex/sessions]
login:
  files: [.codex/auth.json, .codex/.credentials.json]
  stores: ["~/.codex/secrets/**", "~/.codex/.env"]
  urls: ["https://auth.openai.com/oauth/authorize", "https://auth.openai.com/codex/device"]
api:
  hosts: [api.openai.com, auth.openai.com, chatgpt.com]
  key_hosts: [api.openai.com]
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
  # Any shell but the two that take and check its snapshot of the user's start-up files.
  shell_calls: ['(^|[ /])(ba|da|z|k|fi)?sh -l?c (?!if \[ -z "\$\{BASH_ENV|set -e; \. |.*# Snapshot file)']
  transcripts: ["**/sessions/**/rollout-*.jsonl"]
  # A subagent's transcript names its source with an object. Older versions note a user_message.
  prompts: |
    SELECT json_extract(:line, '$.payload.item.id'),
      coalesce(json_extract(:line, '$.payload.started_at_ms'), json_extract(:line, '$.timestamp')),
      coalesce(json_extract(:line, '$.payload.message'),
               (SELECT group_concat(json_extract(value, '$.text'), ' ')
                FROM json_each(:line, '$.payload.item.content')))
    WHERE (json_extract(:line, '$.payload.item.type') = 'UserMessage'
           OR json_extract(:line, '$.payload.type') = 'user_message')
      AND json_type(:first_line, '$.payload.source') IS NOT 'object'
  # A patch holds files' contents, so it is matched against the step but not kept.
  tool_calls: |
    SELECT json_extract(:line, '$.payload.call_id'), json_extract(:line, '$.timestamp'),
      iif(patch, NULL, command), iif(patch, 'apply_patch', json_extract(:line, '$.payload.name')),
      coalesce(command, input)
    FROM (SELECT input, iif(json_valid(input), coalesce(json_extract(input, '$.cmd'),
                                                        json_extract(input, '$.command')), NULL) AS command,
                 input LIKE '%*** Begin Patch%' AS patch
          FROM (SELECT coalesce(json_extract(:line, '$.payload.arguments'),
                                json_extract(:line, '$.payload.input')) AS input))
    WHERE json_extract(:line, '$.payload.type') IN ('function_call', 'custom_tool_call')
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
