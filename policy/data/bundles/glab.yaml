# The GitLab CLI's login.
file_rules:
  - name: with-glab
    paths: ["${XDG_CONFIG_HOME:-~/.config}/glab-cli/**"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [GITLAB_TOKEN, GITLAB_HOST]
