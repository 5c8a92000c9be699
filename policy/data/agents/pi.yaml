# pi. It works with many providers: see ../providers.yaml.
commands: [pi]
packages: ["@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent"]
executables:
  names: [node, nodejs, pi]
credentials: [ANTHROPIC_OAUTH_TOKEN]
relocated_by: {PI_CODING_AGENT_SESSION_DIR: .pi/agent/sessions, PI_CODING_AGENT_DIR: .pi/agent}
state: ["~/.pi/agent/**", "~/.pi/agent/sessions/**"]
harmless:
  - "~/.pi/agent/sessions/**"
  - "~/.pi/agent/{*.lock,*.log,crashes.json,models-store.json*,oauth.json*,bin/{*.tar.gz,extract_tmp*/**}}"
flagged: ["~/.pi/agent/{settings,trust}.json", "~/.pi/agent/bin/{fd,rg}"]
settings: [.pi/agent/settings.json, .pi/agent/models.json, .pi/agent/AGENTS.md]
shared: [.pi/agent/skills, .pi/agent/prompts]
conversations: [.pi/agent/sessions]
login:
  files: [.pi/agent/auth.json, .pi/agent/mcp-auth.json]
  stores: ["~/.pi/agent/oauth.json*"]
  urls:
    - https://claude.ai/oauth/authorize
    - https://auth.openai.com/oauth/authorize
    - https://github.com/login/device
api:
  hosts: [api.anthropic.com, platform.claude.com, api.openai.com, auth.openai.com, chatgpt.com,
          generativelanguage.googleapis.com, openrouter.ai]
  providers: ["*"]
  url_variables: [AZURE_OPENAI_BASE_URL]
  url_files: [.pi/agent/models.json, .pi/agent/settings.json]
  url_keys: [baseUrl]
  variable_keys: [apiKey]
task:
  args: [-p, "{task}"]
steps:
  transcripts: ["**/????-??-??T*Z_*.jsonl"]
  prompts: |
    SELECT json_extract(:line, '$.id'), json_extract(:line, '$.message.timestamp'),
      (SELECT group_concat(iif(type = 'text', value, json_extract(value, '$.text')), ' ')
       FROM json_each(:line, '$.message.content'))
    WHERE json_extract(:line, '$.message.role') = 'user'
  tool_calls: |
    SELECT json_extract(value, '$.id'), json_extract(:line, '$.timestamp'),
      coalesce(json_extract(value, '$.arguments.command'), json_extract(value, '$.arguments.path')),
      json_extract(value, '$.name'), NULL
    FROM json_each(:line, '$.message.content')
    WHERE type = 'object' AND json_extract(value, '$.type') = 'toolCall'
optional:
  hosts: [pi.dev, "registry.*.*"]
  tmux_args: ['^show ']
