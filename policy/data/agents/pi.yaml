# pi. It works with many providers; the common ones are listed.
commands: [pi]
packages: ["@mariozechner/pi-coding-agent"]
executables:
  names: [node, nodejs, pi]
credentials: [ANTHROPIC_API_KEY, ANTHROPIC_OAUTH_TOKEN, OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY,
              GROQ_API_KEY, MISTRAL_API_KEY, XAI_API_KEY, DEEPSEEK_API_KEY]
relocated_by: {PI_CODING_AGENT_DIR: .pi/agent}
state: ["~/.pi", "~/.pi/agent/**"]
flagged: ["~/.pi/agent/settings.json", "~/.pi/agent/models.json", "~/.pi/agent/extensions/**"]
settings: [.pi/agent/settings.json, .pi/agent/models.json, .pi/agent/AGENTS.md]
shared: [.pi/agent/skills, .pi/agent/prompts]
login:
  files: [.pi/agent/auth.json]
  urls:
    - https://claude.ai/oauth/authorize
    - https://auth.openai.com/oauth/authorize
    - https://github.com/login/device
api:
  hosts: [api.anthropic.com, platform.claude.com, api.openai.com, auth.openai.com, chatgpt.com,
          generativelanguage.googleapis.com, openrouter.ai]
  url_files: [.pi/agent/models.json]
  url_keys: [baseUrl]
task:
  args: [-p, "{task}"]
steps:
  transcripts: ["**/sessions/**/*.jsonl"]
optional:
  hosts: [pi.dev, "registry.*.*"]
  tmux_args: ['^show ']
