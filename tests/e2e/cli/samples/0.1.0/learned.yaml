# Learned from session 2ff8cd9645fe: sh -c 'touch new; cat new'
# It allows what was done there, good or bad, so read it before you use it. The denials of
# `protections` (credentials, start-up files, sudo) come first; an agent's profile is added.
version: 1
name: learned
extends: protections
defaults: {read: deny, write: deny, command: deny, network: deny}

file_rules:
  - name: learned-writes  # every operation, reading included
    decision: allow
    paths: ["${PROJECT_ROOT}/new"]
  - name: learned-reads
    decision: allow
    operations: [read, list]
    paths:
      - "${PROJECT_ROOT}/**"
      - "/usr/**"
      - "/etc/{ld.so.cache,locale.alias}"

command_rules:
  - name: learned-commands
    decision: allow
    commands: [cat, sh, touch]
