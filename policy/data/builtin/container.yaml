version: 1
name: container
description: >-
  For a disposable container: as coding-agent, and the system directories are writable, so that root
  can install packages.
extends: coding-agent
merge: append
keep_package_caps: true

file_rules:
  # Packages add users and make host keys, so only what the cluster mounts stays closed.
  - name: credentials-system
    paths: ["/var/run/secrets/{kubernetes.io,eks.amazonaws.com}/**"]
    decision: deny
    message: "{{.Path}} holds this machine's credentials"

  - name: startup-path
    paths: ["${PATH_DIRS[@]}/**"]
    except:
      - &system "/{usr,bin,sbin,lib,lib32,lib64,libx32,etc,opt,srv,run,var}/**"
      - "${PNPM_HOME:-${XDG_DATA_HOME:-~/.local/share}/pnpm}/{store,_tmp_*,.tools}/**"
      - "/**/shims/.{pyenv,pyenv-source,rbenv,nodenv,goenv,jenv}-shim"
      - "${PYENV_ROOT:-~/.pyenv}/shims/{activate,activate.{csh,fish,nu},gettext.sh}"
    operations: [write, create, delete, rmdir, rename, link, symlink, chmod, chown, mknod]
    decision: deny
    message: "{{.Path}} is in a directory on PATH, where it could be run later, outside the session"

  - name: system-directories
    paths: [*system]
    decision: allow

command_rules:
  # Packages' scripts use su to drop privileges, and no_new_privs keeps anything from gaining them.
  - name: privilege-escalation
    commands: [sudo, sudoedit, su, doas, pkexec, run0]
    decision: audit
    message: "{{.Command}} changes the user"
