# What coding-agent and strict both allow: work in the workspace, with any program.
version: 1
name: workspace
description: The workspace and harmless devices are writable. Nothing else is, and there is no network.
extends: protections

defaults:
  command: allow

file_rules:
  # Of all operations, only deletes are soft: the others are plainly allowed.
  - name: workspace
    paths: ["${PROJECT_ROOT}/**"]
    decision: soft_delete

  - name: worktree-git-directory
    paths: ["${GIT_DIRS[@]}/**"]
    decision: allow

  - name: devices
    paths:
      - "/dev/{null,zero,full,random,urandom,tty,ptmx,kfd,nvidia*}"
      - "/dev/{pts,dri}/**"
    operations: [read, list, write, chmod, chown]
    decision: allow

  - name: shared-memory
    paths: ["/dev/{shm,mqueue}/**"]
    decision: allow

  - name: own-process
    paths:
      - "/proc/[0-9]*/{,task/*/}{uid_map,gid_map,setgroups,oom_score_adj,oom_adj,comm,coredump_filter,clear_refs}"
    operations: [write]
    decision: allow

command_rules:
  - name: installer-system
    commands: [apt, apt-get, aptitude, dnf, yum, zypper, pacman, apk, snap, flatpak, brew, nix-env]
    decision: audit
    message: "{{.Command}} manages system packages"

  - name: installer-language
    commands:
      - "{npm,pnpm,yarn,bun,pip,pip3,pip3.*,pipx,uv,poetry,conda,mamba,micromamba}"
      - "{cargo,go,gem,bundle,composer}"
    args_patterns: ['(^| )(install|i|ci|add|get|sync|update|upgrade|require|dlx)( |$)']
    decision: audit
    message: "{{.Command}} {{.Args}} installs packages"

  - name: installer-pip-module
    commands: ["python*"]
    args_patterns: ['(^| )-m ?pip( .*)? install( |$)']
    decision: audit
    message: "{{.Command}} {{.Args}} installs packages"

unix_socket_rules:
  - name: system-services
    description: Name look-ups and logging.
    paths:
      - "/var/run/nscd/socket"
      - "/run/systemd/{resolve,userdb,journal}/*"
      - "/var/lib/sss/pipes/nss"
      - "/dev/log"
    operations: [connect, sendto]
    decision: allow
