# Cargo's registry tokens.
file_rules:
  - name: with-cargo
    paths: ["${CARGO_HOME:-~/.cargo}/{credentials,config}{,.toml}"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [CARGO_REGISTRY_TOKEN, "CARGO_REGISTRIES_*"]
