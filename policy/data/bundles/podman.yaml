warning: "--with podman: what Podman runs is outside the session: no rule holds for it and it is not recorded"
file_rules:
  - name: with-podman
    paths: ["${XDG_CONFIG_HOME:-~/.config}/containers/auth.json", "${XDG_RUNTIME_DIR[@]}/containers/auth.json"]
    operations: [read]
    decision: allow
    grant: true
unix_socket_rules:
  - name: with-podman
    paths: ["/{,var/}run/podman/podman.sock", "${XDG_RUNTIME_DIR[@]}/podman/podman.sock"]
    operations: [connect]
    decision: allow
    grant: true
env_policy:
  pass: [CONTAINER_HOST]
