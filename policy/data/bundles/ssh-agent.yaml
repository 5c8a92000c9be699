# ssh signs through the running agent. The private keys stay closed.
file_rules:
  - name: with-ssh-agent
    paths: ["~/.ssh/{config,known_hosts,known_hosts2,allowed_signers,*.pub}", "~/.ssh/{config.d,conf.d}/*"]
    operations: [read]
    decision: allow
    grant: true
unix_socket_rules:
  - name: with-ssh-agent
    paths: ["${SSH_AUTH_SOCK[@]}"]
    operations: [connect]
    decision: allow
    grant: true
env_policy:
  pass: [SSH_AUTH_SOCK]
