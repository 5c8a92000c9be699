# Registry settings and tokens of npm, pnpm and yarn.
file_rules:
  - name: with-npm
    paths: ["~/.{npmrc,yarnrc.yml}", "${XDG_CONFIG_HOME:-~/.config}/pnpm/rc"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [NPM_TOKEN, NODE_AUTH_TOKEN, YARN_NPM_AUTH_TOKEN, "NPM_CONFIG_*", "npm_config_*"]
