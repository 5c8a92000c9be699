# Go's settings, with the logins of its module proxies.
file_rules:
  - name: with-go
    paths:
      - "${XDG_CONFIG_HOME:-~/.config}/go/env"
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [GOPROXY, GOAUTH]
