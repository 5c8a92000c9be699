# Gemini CLI.
commands: [gemini]
packages: ["@google/gemini-cli"]
executables:
  names: [node, nodejs]
credentials: [GEMINI_API_KEY, GOOGLE_API_KEY, GEMINI_API_KEY_AUTH_MECHANISM, GEMINI_CLI_IDE_AUTH_TOKEN]
relocated_by: {GEMINI_CLI_HOME/.gemini: .gemini}
state: ["~/.gemini/**", "~/.gemini/tmp/**", "/tmp/gemini-*/**"]
harmless:
  - "~/.gemini/{tmp,history}/**"
  - "~/.gemini/{projects.json*,{,.}state.json*,installation_id,google_accounts.json,*.log}"
  - "/tmp/gemini-*/**"
flagged: ["~/.gemini/trustedFolders.json*", "~/.gemini/tmp/{bin,*/memory}/**"]
settings: [.gemini/settings.json, .gemini/GEMINI.md, .gemini/trustedFolders.json]
shared: [.gemini/skills, .gemini/commands]
conversations: [.gemini/tmp]
login:
  files: [.gemini/oauth_creds.json, .gemini/gemini-credentials.json, .gemini/mcp-oauth-tokens.json,
          .gemini/a2a-oauth-tokens.json]
  stores: ["~/.gemini/.env", "~/.gemini/extensions/*/.env"]
  urls: ["https://accounts.google.com/o/oauth2/v2/auth"]
api:
  hosts: [generativelanguage.googleapis.com, cloudcode-pa.googleapis.com, oauth2.googleapis.com]
  key_hosts: [generativelanguage.googleapis.com, "{,*-}aiplatform.googleapis.com"]
  providers: ["gemini/*"]
  url_variables: &urls [GOOGLE_GEMINI_BASE_URL, GOOGLE_VERTEX_BASE_URL, CODE_ASSIST_ENDPOINT]
  url_files: [.gemini/settings.json, .gemini/.env]
  url_keys: *urls
task:
  args: [--prompt, "{task}"]
steps:
  shell_calls: [' -c shopt -u promptvars ']
  transcripts: ["**/chats/**/*.jsonl"]
  prompts: |
    SELECT json_extract(:line, '$.id'), json_extract(:line, '$.timestamp'), words
    FROM (SELECT iif(json_type(:line, '$.content') = 'text', json_extract(:line, '$.content'),
                     json_extract(:line, '$.content[0].text')) AS words)
    WHERE json_extract(:line, '$.type') = 'user' AND words NOT LIKE '<session_context>%'
      AND json_extract(:first_line, '$.kind') IS NOT 'subagent'
  tool_calls: |
    SELECT json_extract(value, '$.id'), json_extract(:line, '$.timestamp'),
      coalesce(json_extract(value, '$.args.command'), json_extract(value, '$.args.file_path')),
      json_extract(value, '$.name'), NULL
    FROM json_each(:line, '$.toolCalls')
optional:
  hosts: [play.googleapis.com]
  lists_parents: true
