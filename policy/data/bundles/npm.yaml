# Registry settings and tokens of npm, pnpm, yarn and bun.
file_rules:
  - name: with-npm
    paths:
      - "~/.{npmrc,yarnrc,yarnrc.yml,bunfig.toml}"
      - "${XDG_CONFIG_HOME:-~/.config}/{pnpm/{rc,config.yaml,auth.ini},.bunfig.toml}"
      - "${NPM_CONFIG_USERCONFIG[@]}"
      - "${npm_config_userconfig[@]}"
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [NPM_TOKEN, NODE_AUTH_TOKEN, YARN_NPM_AUTH_TOKEN, "NPM_CONFIG_*", "npm_config_*"]
