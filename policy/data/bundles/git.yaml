# The passwords that git has stored for HTTPS remotes.
file_rules:
  - name: with-git
    paths: ["~/.{git-credentials,netrc}", "${XDG_CONFIG_HOME:-~/.config}/git/credentials"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [GIT_ASKPASS]
