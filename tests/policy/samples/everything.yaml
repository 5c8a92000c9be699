# One use of each key of the format.
version: 1
name: everything
description: |
  Two lines,
  with "quotes".
nested_sandboxes: allow
private_home: true
private_tmp: true
exec_needs_read: true
defaults: {read: audit, write: deny, command: approve, signal: deny}
metadata: {owner: platform}

file_rules:
  - {name: dotenv, paths: ["**/.env", "**/.env.*"], except: ["**/.env.example"], decision: deny, message: "{{.Path}} holds secrets"}
  - {name: reports, paths: ["/var/reports/**"], operations: [create, write], decision: redirect, redirect_to: "${PROJECT_ROOT}/out", preserve_tree: true}
  - {name: notes, paths: ["~/notes/*.{md,txt}"], operations: open, programs: [cat, /opt/*/viewer], decision: approve, timeout: 90s}
  - {name: project, paths: ["./**", "${SCRATCH:-/var/scratch}/**"], decision: soft_delete}

command_rules:
  - name: force-push
    commands: [git]
    args_patterns: ['push.*--force(\s|$)']
    decision: redirect
    redirect_to: {command: echo, args: [blocked, ""], args_append: [end], environment: {A: b}}
  - {name: nested-curl, commands: [curl], context: [nested], decision: deny, env_allow: [PATH]}
  - {name: shallow, commands: ["[", "/usr/bin/*"], context: {min_depth: 0, max_depth: 3}, decision: allow}

network_rules:
  - {name: private, cidrs: [10.0.0.0/8, "fc00::/7"], decision: deny}
  - {name: docs, domains: ["*.example.com"], ports: [443, 8000-8099], decision: allow}
  - {name: no-servers, operations: [bind], decision: deny}

unix_socket_rules:
  - {name: database, paths: ["/run/db/*.sock", "@db-*"], operations: [connect, sendto], decision: audit}

signal_rules:
  - {name: gentle, signals: [SIGKILL], target: {type: children}, decision: redirect, redirect_to: SIGTERM}
  - {name: quiet, signals: ["@reload", 28], target: {type: process, pattern: "postgres*"}, decision: absorb, fallback: audit}
  - {name: low-pids, signals: ["@all"], target: {type: pid_range, min: 1, max: 99}, decision: deny}

dns_redirects:
  - {name: staging, match: 'api\.example\.(com|net)', resolve_to: 10.1.2.3}
connect_redirects:
  - {name: mirror, match: '.*\.example\.org:443', redirect_to: "mirror.test:8443", tls: {mode: passthrough}, on_failure: fail_open}

env_policy: {allow: [PATH, "LC_*"], deny: ["*_SECRET"], max_bytes: 65536, max_keys: 100, block_iteration: true}
env_inject: {CI: "true", EMPTY: ""}
resource_limits: {max_memory_mb: 2048, pids_max: 100, command_timeout: 5m, session_timeout: 1h30m, idle_timeout: 1500ms}
audit: {log_allowed: false, retention_days: 7}
