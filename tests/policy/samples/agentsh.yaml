version: 1
name: from-agentsh
description: |
  Two lines,
  "quoted": too.
file_rules:
  - {name: frozen, paths: ["${PROJECT_ROOT}/vendor/**"], operations: [write, delete], decision: deny}
  - {name: project, paths: ["${PROJECT_ROOT}/**"], operations: ["*"], decision: allow}
command_rules:
  - {name: no-fetching, commands: [Curl, rscript], decision: deny}
  - {name: tools, commands: ["*"], env_deny: [APP_KEY], context: {min_depth: 0}, decision: allow}
dns_redirects:
  - {name: local, match: 'api\.test', resolve_to: 192.0.2.1}
resource_limits: {pids_max: 100, cpu_quota_percent: 50}
