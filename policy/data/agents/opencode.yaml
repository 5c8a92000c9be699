# opencode. It works with many providers; the common ones are listed.
commands: [opencode]
packages: [opencode-ai]
executables:
  names: [opencode, opencode.exe, .opencode]
  near: [.opencode]
credentials: [OPENCODE_API_KEY, ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY,
              OPENROUTER_API_KEY, GROQ_API_KEY, MISTRAL_API_KEY, XAI_API_KEY, DEEPSEEK_API_KEY]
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
flagged: ["~/.config/opencode/opencode.json*", "~/.config/opencode/AGENTS.md", "~/.config/opencode/plugin*/**"]
settings: [.config/opencode/opencode.json, .config/opencode/opencode.jsonc, .config/opencode/AGENTS.md]
shared: [.config/opencode/skills, .config/opencode/agents, .config/opencode/commands]
login:
  files: [.local/share/opencode/auth.json]
  urls: ["https://auth.openai.com/oauth/authorize", "https://opencode.ai/auth", "https://github.com/login/device"]
api:
  hosts: [opencode.ai, models.dev, api.anthropic.com, api.openai.com, auth.openai.com, chatgpt.com,
          generativelanguage.googleapis.com, openrouter.ai]
  url_variables: [ANTHROPIC_BASE_URL, OPENAI_BASE_URL]
  url_files: [.config/opencode/opencode.json, .config/opencode/opencode.jsonc]
  url_keys: [baseURL]
task:
  subcommand: [run]
  args: ["--", "{task}"]
steps:
  transcripts: ["**/opencode/opencode*.db-wal"]
optional:
  hosts: ["registry.*.*", api.github.com]
  lists_parents: true
