# The GitHub CLI's login.
file_rules:
  - name: with-gh
    paths: ["${GH_CONFIG_DIR:-${XDG_CONFIG_HOME:-~/.config}/gh}/**"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [GH_TOKEN, GITHUB_TOKEN, GH_ENTERPRISE_TOKEN, GITHUB_ENTERPRISE_TOKEN, GH_HOST]
