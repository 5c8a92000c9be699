# Gemini CLI.
commands: [gemini]
packages: ["@google/gemini-cli"]
executables:
  names: [node, nodejs]
credentials: [GEMINI_API_KEY, GOOGLE_API_KEY]
state: ["~/.gemini/**", "/tmp/gemini-*/**"]
flagged: ["~/.gemini/settings.json", "~/.gemini/GEMINI.md", "~/.gemini/trustedFolders.json"]
settings: [.gemini/settings.json, .gemini/GEMINI.md, .gemini/trustedFolders.json]
shared: [.gemini/skills, .gemini/commands]
login:
  files: [.gemini/oauth_creds.json]
  urls: ["https://accounts.google.com/o/oauth2/v2/auth"]
api:
  hosts: [generativelanguage.googleapis.com, cloudcode-pa.googleapis.com, oauth2.googleapis.com]
  url_variables: [GOOGLE_GEMINI_BASE_URL, GOOGLE_VERTEX_BASE_URL]
task:
  args: [--prompt, "{task}"]
steps:
  calls: [' -c shopt -u promptvars ']
  transcripts: ["**/chats/**/*.jsonl"]
optional:
  hosts: [play.googleapis.com]
  lists_parents: true
