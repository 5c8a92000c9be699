warning: "--with docker: what Docker runs is outside the session: no rule holds for it and it is not recorded"
file_rules:
  - name: with-docker
    paths: ["${DOCKER_CONFIG:-~/.docker}/{config.json,contexts/**,cli-plugins/**}"]
    operations: [read, list]
    decision: allow
    grant: true
  - name: with-docker-state
    paths: ["${DOCKER_CONFIG:-~/.docker}/buildx/**"]
    decision: allow
    grant: true
unix_socket_rules:
  - name: with-docker
    paths: ["/{,var/}run/docker.sock", "${XDG_RUNTIME_DIR[@]}/docker.sock", "~/.docker/{run,desktop}/docker.sock"]
    operations: [connect]
    decision: allow
    grant: true
env_policy:
  pass: ["DOCKER_*"]
