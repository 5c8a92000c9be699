version: 1
name: strict
description: >-
  Reads system directories, toolchains and the workspace. Writes the workspace, a private home and a
  private temporary directory. Reaches only the agent's API and the hosts given with --allow.
extends: workspace
merge: append
private_home: true

defaults:
  read: deny
  network: deny

file_rules:
  - name: system
    paths:
      - "/{usr,bin,sbin,lib,lib32,lib64,libx32,etc,opt,proc,sys,nix,gnu,snap}/**"
      - "/var/lib/{dpkg,rpm,ca-certificates}/**"
      - "/var/cache/{fontconfig,ldconfig}/**"
      - "/etc/{resolv.conf,localtime,machine-id}"
      - "/{,dev}"
    operations: [read, list]
    decision: allow

  - name: toolchains
    paths: ["${TOOLCHAIN_DIRS[@]}/**", "${RUSTUP_HOME:-~/.rustup}/**"]
    operations: [read, list]
    decision: allow
