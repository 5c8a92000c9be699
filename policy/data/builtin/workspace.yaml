# What coding-agent and strict both allow: work in the workspace, with any program.
version: 1
name: workspace
description: The workspace and harmless devices are writable. Nothing else is, and there is no network.
extends: protections

defaults:
  command: allow

file_rules:
  # The startup-* rules here flag what runs later and is also ordinary work, so that it cannot be refused.
  - name: startup-git-setup
    paths:
      - "${PROJECT_ROOT}/**/{.bare,*.git}/{,worktrees/*/}{,modules/*/**/}config{,.worktree}"
      - "${GIT_DIRS[@]}/{,worktrees/*/}{,modules/*/**/}config{,.worktree}"
    except: ["**/modules/*/**/refs/{heads,remotes,tags}/{,[!.]*/}config"]
    operations: &filling [write, create, rename, link, symlink]
    unless: [inert_git_config, known_contents]
    decision: audit
    message: "this change to {{.Path}} can make git run code later, outside the session"

  # In vendored trees too: `git status` enters any directory that the index calls a submodule.
  - name: startup-git-files
    paths: ["${PROJECT_ROOT}/**/{.git,*.git/commondir}"]
    operations: *filling
    unless: [mount_point, known_contents]
    decision: audit
    message: "{{.Path}} tells git where to find hooks and config"

  - name: startup-hooks
    paths:
      - "${PROJECT_HOOK_DIRS[@]}{,/*}"
      - "${PROJECT_ROOT}/**/{.husky,.githooks,.git-hooks,.lefthook,.lefthook-local,*.git/hooks}/**"
      - "${PROJECT_ROOT}/**/{,.,.config/}lefthook{,-local}.*"
      - "${PROJECT_ROOT}/**/{.pre-commit-config.y*ml,prek.toml,.overcommit.yml,.huskyrc*,.simple-git-hooks.*}"
      # A hook is known by its name too, because any repository below can name any directory.
      - "${PROJECT_ROOT}/**/pre-{commit,push,rebase,merge-commit,receive,applypatch,auto-gc}"
      - "${PROJECT_ROOT}/**/post-{commit,checkout,merge,rewrite,receive,update,applypatch,index-change}"
      - "${PROJECT_ROOT}/**/{{commit,prepare-commit,applypatch}-msg,reference-transaction,hooks/update}"
    except:
      - "${PROJECT_ROOT}/**/{node_modules,site-packages,vendor,third_party,.venv,.tox,.cache}/**"
      - "**/{hooks/*.sample,bin/pre-commit,{.bare,*.git}/**/refs/**}"
    operations: *filling
    unless: [mount_point, known_contents]
    decision: audit
    message: "git would run {{.Path}}, or what it names, later and outside the session"

  - name: startup-tools
    paths:
      - "${PROJECT_ROOT}/**/{.envrc,.mcp.json,opencode.json,opencode.jsonc,.agenttrace/policy.yaml}"
      - "${PROJECT_ROOT}/**/.claude/{settings*.json,{commands,agents,hooks,skills}/**}"
      - "${PROJECT_ROOT}/**/.{codex,gemini,opencode,pi,cursor,agents,zed,helix,devcontainer}/*{,/**}"
      - "${PROJECT_ROOT}/**/{.vscode/{settings,tasks,launch,mcp}.json,*.code-workspace,.idea/**.xml}"
      - "${PROJECT_ROOT}/**/.{exrc,nvimrc,nvim.lua,lazy.lua,lvimrc,vimrc,dir-locals.el,dir-locals-2.el,gdbinit}"
      - "${PROJECT_ROOT}/**/{{,.}mise{,.*}.toml,.rtx.toml,{,.,.config/}mise/{config*.toml,conf.d/*}}"
      - "${PROJECT_ROOT}/**/{.autoenv*,.rvmrc,.direnv/*.rc,.devcontainer.json}"
      - "${PROJECT_ROOT}/{.github/workflows/**,.gitlab-ci.yml}"
    except: ["${PROJECT_ROOT}/**/{node_modules,site-packages,vendor,third_party,.venv,.tox,.cache}/**"]
    operations: *filling
    unless: [mount_point, known_contents]
    decision: audit
    message: "an agent, editor, shell or CI job would act on {{.Path}} later, outside the session"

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
