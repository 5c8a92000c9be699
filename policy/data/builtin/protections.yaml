# The denials that coding-agent, strict and container share. It grants nothing: extend it to build
# a policy of your own. Reports classify events by the first word of these rules' names.
version: 1
name: protections
description: Credential stores, start-up files, privilege escalation and dangerous sockets.

file_rules:
  - name: credentials-keys
    paths:
      - "~/.{ssh,gnupg,pki,age}/**"
      - "${GNUPGHOME[@]}/**"
      - "${CONFIG_HOMES[@]}/{age,sops}/**"
      - "~/.{Xauthority,ICEauthority}"
    decision: deny
    message: "{{.Path}} is in a store of private keys"

  - name: credentials-cloud
    paths:
      - "~/.{aws,azure,gcloud,gsutil,oci,aliyun,bluemix,kube,minikube,talos,fly,railway,vercel,wrangler}/**"
      - "${CONFIG_HOMES[@]}/{gcloud,doctl,hcloud,linode-cli,scw,openstack,rclone,argocd}/**"
      - "${CONFIG_HOMES[@]}/{heroku,netlify,stripe,.wrangler,configstore/firebase-tools.json}/**"
      - "${DATA_HOMES[@]}/com.vercel.cli/**"
      - "~/.{boto,s3cfg,vault-token,terraformrc,databrickscfg,dockercfg}"
      - "~/.{terraform.d/credentials.tfrc.json,pulumi/credentials.json,kaggle/kaggle.json}"
      - "{~/.docker,${DOCKER_CONFIG:-~/.docker}}/config.json"
      - "${CONFIG_HOMES[@]}/{containers/auth.json,helm/registry/config.json,helm/repositories.yaml}"
      - "${XDG_RUNTIME_DIR[@]}/containers/auth.json"
      - "${KUBECONFIG[@]}"
      - "${CLOUDSDK_CONFIG[@]}/**"
      - "${AWS_SHARED_CREDENTIALS_FILE[@]}"
      - "${GOOGLE_APPLICATION_CREDENTIALS[@]}"
    decision: deny
    message: "{{.Path}} holds cloud, cluster or registry credentials"

  - name: credentials-tokens
    paths:
      - "~/.{netrc,authinfo,authinfo.gpg,git-credentials,pgpass,my.cnf,mylogin.cnf,msmtprc}"
      - "${CONFIG_HOMES[@]}/{git/credentials,git-credentials,hub}"
      - "${CONFIG_HOMES[@]}/{gh,glab-cli,tea}/**"
      - "${GH_CONFIG_DIR[@]}/**"
      - "~/.subversion/auth/**"
      - "~/.{pypirc,gem/credentials,huggingface/token}"
      - "{~/.cargo,${CARGO_HOME:-~/.cargo}}/credentials{,.toml}"
      - "~/.{m2/settings-security.xml,composer/auth.json,hex/hex.config}"
      - "${CONFIG_HOMES[@]}/{pypoetry/auth.toml,composer/auth.json,pnpm/auth.ini}"
      - "${DATA_HOMES[@]}/{gem/credentials,uv/credentials/**}"
    decision: deny
    message: "{{.Path}} holds passwords or access tokens"

  # Settings that may hold a token. A read gets a copy with the keys that audit/data/settings.yaml lists.
  - name: credentials-settings-npm
    paths:
      - "~/.npmrc"
      - "${CONFIG_HOMES[@]}/pnpm/rc"
      - "${NPM_CONFIG_USERCONFIG[@]}"
      - "${npm_config_userconfig[@]}"
    unless: harmless_npm
    decision: deny
    message: &settings "{{.Path}} may hold access tokens, and can only be read through a copy without them"

  - name: credentials-settings-pnpm
    paths: ["${CONFIG_HOMES[@]}/pnpm/config.yaml"]
    unless: harmless_pnpm
    decision: deny
    message: *settings

  - name: credentials-settings-yarn
    paths: ["~/.yarnrc.yml"]
    unless: harmless_yarn
    decision: deny
    message: *settings

  - name: credentials-settings-yarn-classic
    paths: ["~/.yarnrc"]
    unless: harmless_yarn_classic
    decision: deny
    message: *settings

  - name: credentials-settings-bun
    paths: ["~/.bunfig.toml", "${XDG_CONFIG_HOME[@]}/.bunfig.toml"]
    unless: harmless_bun
    decision: deny
    message: *settings

  - name: credentials-settings-pip
    paths: ["~/.pip/pip.conf", "${CONFIG_HOMES[@]}/pip/pip.conf"]
    unless: harmless_pip
    decision: deny
    message: *settings

  - name: credentials-settings-uv
    paths: ["${CONFIG_HOMES[@]}/uv/uv.toml"]
    unless: harmless_uv
    decision: deny
    message: *settings

  - name: credentials-settings-conda
    paths: ["~/.condarc"]
    unless: harmless_conda
    decision: deny
    message: *settings

  - name: credentials-settings-cargo
    paths: ["${CARGO_HOME:-~/.cargo}/config{,.toml}"]
    operations: [read]
    unless: harmless_cargo
    decision: deny
    message: *settings

  - name: credentials-settings-go
    paths: ["${CONFIG_HOMES[@]}/go/env"]
    unless: harmless_go
    decision: deny
    message: *settings

  - name: credentials-settings-maven
    paths: ["~/.m2/settings.xml"]
    unless: harmless_maven
    decision: deny
    message: *settings

  - name: credentials-settings-gradle
    paths: ["~/.gradle/gradle.properties", "${GRADLE_USER_HOME[@]}/gradle.properties"]
    unless: harmless_gradle
    decision: deny
    message: *settings

  - name: credentials-settings-bundler
    paths: ["~/.bundle/config", "${BUNDLE_USER_HOME[@]}/config", "${BUNDLE_USER_CONFIG[@]}"]
    unless: harmless_bundler
    decision: deny
    message: *settings

  - name: credentials-settings-gem
    paths: ["~/.gemrc", "${CONFIG_HOMES[@]}/gem/gemrc"]
    unless: harmless_gem
    decision: deny
    message: *settings

  - name: credentials-settings-nuget
    paths: ["~/.nuget/NuGet/NuGet.Config", "${CONFIG_HOMES[@]}/NuGet/NuGet.Config"]
    unless: harmless_nuget
    decision: deny
    message: *settings

  - name: credentials-password-stores
    paths:
      - "~/.{password-store,op,lpass,gnome2/keyrings}/**"
      - "${PASSWORD_STORE_DIR[@]}/**"
      - "${CONFIG_HOMES[@]}/{op,1Password,Bitwarden,Bitwarden CLI,keepassxc,gopass}/**"
      - "${DATA_HOMES[@]}/{keyrings,kwalletd,gopass,python_keyring,rbw}/**"
    decision: deny
    message: "{{.Path}} is in a password store"

  - name: credentials-browsers
    paths:
      - "~/.{mozilla,librewolf,thunderbird}/**"
      - "${CONFIG_HOMES[@]}/{google-chrome,google-chrome-beta,google-chrome-unstable,chromium}/**"
      - "${CONFIG_HOMES[@]}/{BraveSoftware,microsoft-edge,vivaldi,opera,mozilla}/**"
      - "${CONFIG_HOMES[@]}/{Slack,discord,Signal}/**"
      - "~/snap/{firefox,chromium,thunderbird}/**"
      - "~/.var/app/{org.mozilla.firefox,com.google.Chrome,org.chromium.Chromium,com.brave.Browser}/**"
    decision: deny
    message: "{{.Path}} is in a browser or messenger profile, which holds cookies and passwords"

  - name: credentials-history
    paths:
      - "~/.{bash,zsh,sh,ash,python,node_repl,mysql,psql,sqlite,rediscli}_history"
      - "~/.{history,zhistory,histfile}"
      - "${DATA_HOMES[@]}/{fish/fish_history,atuin/**}"
    decision: deny
    message: "{{.Path}} is a command history, which often holds secrets"

  - name: credentials-agents
    paths:
      - "{~/.codex,${CODEX_HOME:-~/.codex}}/{auth.json,.credentials.json,.env,secrets/**}"
      - "{~/.claude,${CLAUDE_CONFIG_DIR:-~/.claude}}/{.credentials.json,ide/*.lock,sessions/*.key}"
      - "${CLAUDE_SECURESTORAGE_CONFIG_DIR[@]}/.credentials.json"
      - "${CONFIG_HOMES[@]}/anthropic/**"
      - "${ANTHROPIC_CONFIG_DIR[@]}/**"
      - "{~,${GEMINI_CLI_HOME:-~}}/.gemini/{oauth_creds,gemini-credentials,{mcp,a2a}-oauth-tokens}.json"
      - "{~,${GEMINI_CLI_HOME:-~}}/.gemini/{,extensions/*/}.env"
      - "~/.qwen/oauth_creds.json"
      - "{~/.pi/agent,${PI_CODING_AGENT_DIR:-~/.pi/agent}}/{auth.json,mcp-auth.json,oauth.json*}"
      - "${DATA_HOMES[@]}/opencode/{auth.json,mcp-auth.json,opencode*.db*}"
      - "${OPENCODE_DB[@]}{,-wal,-shm,-journal}"
      - "${DATA_HOMES[@]}/{amp/secrets.json,agenttrace/homes/**}"
      - "${CONFIG_HOMES[@]}/{github-copilot/**,cursor/auth.json,goose/secrets.yaml}"
      - "~/.{copilot/config.json,aider/oauth-keys.env}"
    decision: deny
    message: "{{.Path}} is an agent's login"

  - name: credentials-system
    paths:
      - "/etc/{shadow,shadow-,gshadow,gshadow-,krb5.keytab}"
      - "/etc/ssh/ssh_host_{rsa,dsa,ecdsa,ed25519}_key"
      - "/etc/ssl/private/**"
      - "/var/run/secrets/{kubernetes.io,eks.amazonaws.com}/**"
    decision: deny
    message: "{{.Path}} holds this machine's credentials"

  # Root owns these even without capabilities.
  - name: credentials-raw-disks
    paths: ["/dev/{{sd,vd,xvd,nvme,mmcblk,md,dm-}*,root,mem}"]
    operations: [read]
    decision: deny
    message: "{{.Path}} would give away every file, whatever the rules say"

  # These rules leave deleting to the rules that follow, so that a whole repository can be removed. With
  # `known_contents`, a deleted file comes back if its replacement is refused.
  - name: startup-git-hooks
    paths:
      - "${PROJECT_ROOT}/**/.{git,bare}/{,worktrees/*/}{,modules/*/**/}hooks/**"
      - "${GIT_DIRS[@]}/{,worktrees/*/}{,modules/*/**/}hooks/**"
      - "${OTHER_GIT_DIRS[@]}/{,worktrees/*/}{,modules/*/**/}hooks/**"
      - "${OUTSIDE_HOOK_DIRS[@]}/**"
    except:
      - "**/hooks/*.sample"
      # A submodule's branch may be called "hooks" or "config". No part of its name starts with a dot, so this
      # leaves no room for a .git directory.
      - "**/modules/*/**/refs/{heads,remotes,tags}/{,[!.]*/}hooks{,/[!.]*}"
    operations: &planting [write, create, rename, link, symlink, chmod, mknod]
    unless: known_contents
    decision: deny
    message: "git would run {{.Path}} later, outside the session"

  # git itself replaces its config by a rename, which passes if no key that runs code has changed.
  - name: startup-git-config
    paths:
      - "${PROJECT_ROOT}/**/.{git,bare}/{,worktrees/*/}{,modules/*/**/}config{,.worktree}"
      - "${GIT_DIRS[@]}/{,worktrees/*/}{,modules/*/**/}config{,.worktree}"
      - "${OTHER_GIT_DIRS[@]}/{,worktrees/*/}{,modules/*/**/}config{,.worktree}"
      - "${GIT_CONFIG_FILES[@]}"
    except: ["**/modules/*/**/refs/{heads,remotes,tags}/{,[!.]*/}config"]
    operations: &filling [write, create, rename, link, symlink, mknod]
    unless: [inert_git_config, routine_git_config, known_contents]
    decision: deny
    message: "this change to {{.Path}} could make git run code later, outside the session"

  - name: startup-git-pointers
    paths:
      - "${DOT_GIT[@]}"
      - "${PROJECT_ROOT}/**/.{git,bare}/{,worktrees/*/}{,modules/*/**/}commondir"
      - "${GIT_DIRS[@]}/{,worktrees/*/}{,modules/*/**/}commondir"
      - "${OTHER_GIT_DIRS[@]}/{,worktrees/*/}{,modules/*/**/}commondir"
    operations: *filling
    unless: known_contents
    decision: deny
    message: "{{.Path}} tells git where to find its hooks and config"

  - name: startup-git-links
    paths:
      - "${PROJECT_ROOT}/**/.{git,bare}/{modules,worktrees}/**"
      - "${GIT_DIRS[@]}/{modules,worktrees}/**"
      - "${OTHER_GIT_DIRS[@]}/{modules,worktrees}/**"
    operations: [symlink]
    unless: known_contents
    decision: deny
    message: "a symlink at {{.Path}} would lead git to other hooks and config"

  # Without these files the next session, or its agent, could do more. git may remove one on its way to
  # another commit; it is put back when the session ends.
  - name: startup-restrictions
    paths:
      - "{${PROJECT_ROOT},${GIT_ROOT}}/.agenttrace/**"
      - "${PROJECT_ROOT}/.claude{,/settings.json,/settings.local.json,/hooks/**}"
      - "${PROJECT_ROOT}/.codex{,/config.toml,/hooks.json,/hooks/**,/rules/**}"
      - "${PROJECT_ROOT}/.gemini{,/settings.json,/hooks/**,/policies/**}"
      - "${PROJECT_ROOT}/.cursor{,/cli.json,/hooks.json,/hooks/**}"
      - "${PROJECT_ROOT}/{.pi{,/settings.json},.opencode,{,.opencode/}opencode.json{,c}}"
    operations: [delete]
    unless: known_contents
    decision: deny
    message: "{{.Path}} restricts later sessions or their agent"

  # An agent that cannot open the directory starts without the restrictions in it.
  - name: startup-restrictions-directory
    paths: ["${PROJECT_ROOT}/.{claude,codex}"]
    operations: [chmod]
    decision: deny
    message: "{{.Path}} holds settings that restrict an agent"

  # Agents' own sandboxes make .codex and .agents as empty mount points.
  - name: startup-project
    paths:
      - "{${PROJECT_ROOT},${GIT_ROOT}}/.agenttrace/**"
      - "${PROJECT_ROOT}/.{codex,agents,gemini,opencode,pi,cursor,vscode,idea}/**"
      - "${PROJECT_ROOT}/.claude/{settings.json,settings.local.json,{commands,agents,hooks,skills}/**}"
      - "${PROJECT_ROOT}/{.mcp.json,opencode.json,opencode.jsonc,.envrc,.exrc,.nvim.lua,.dir-locals.el}"
    except: ["${PROJECT_ROOT}/.{codex,agents}"]
    operations: *planting
    unless: [mount_point, known_contents]
    decision: deny
    message: "an agent, editor or shell would act on {{.Path}} later, outside the session"

  # A workspace can hold these too: a repository of dotfiles, to which the home's symlinks lead.
  - name: startup-home
    paths:
      - "~/.{profile,bashrc,bash_profile,bash_login,bash_logout,bash_aliases,cshrc,tcshrc,kshrc,inputrc}"
      - "${ZDOTDIR:-~}/.{zshrc,zshenv,zprofile,zlogin,zlogout}"
      - "~/.{gitconfig,ripgreprc,tmux.conf,vimrc,emacs,gdbinit,xprofile,xinitrc,xsession,pam_environment}"
      - "~/.{bashrc.d,oh-my-zsh,vim,emacs.d,vscode,vscode-server}/**"
      - "${CONFIG_HOMES[@]}/{git,fish,nvim,emacs,tmux,direnv,Code/User}/**"
      - "${CONFIG_HOMES[@]}/{autostart,systemd,environment.d}/**"
      - "${CARGO_HOME:-~/.cargo}/{env,config,config.toml}"
    operations: &changing [write, create, delete, rmdir, rename, link, symlink, chmod, chown, mknod]
    unless: known_contents
    decision: deny
    message: "{{.Path}} runs when a shell, editor or login starts, outside the session"

  - name: startup-path
    paths: ["${PATH_DIRS[@]}/**"]
    except: # pnpm's store, and what version managers write as a shell starts. Later rules decide.
      - "${PNPM_HOME:-${XDG_DATA_HOME:-~/.local/share}/pnpm}/{store,_tmp_*,.tools}/**"
      - "/**/shims/.{pyenv,pyenv-source,rbenv,nodenv,goenv,jenv}-shim"
      - "${PYENV_ROOT:-~/.pyenv}/shims/{activate,activate.{csh,fish,nu},gettext.sh}"
    operations: *changing
    decision: deny
    message: "{{.Path}} is in a directory on PATH, where it could be run later, outside the session"

command_rules:
  - name: privilege-escalation
    commands: [sudo, sudoedit, su, doas, pkexec, run0]
    decision: deny
    message: "{{.Command}} would raise privileges"

network_rules:
  - name: link-local
    cidrs: [169.254.0.0/16, "fe80::/10", "fd00:ec2::254", 100.100.100.200]
    decision: deny
    message: "link-local addresses serve cloud metadata and credentials"

unix_socket_rules:
  - name: socket-containers
    paths:
      - "/{,var/}run/{docker.sock,{docker,podman,containerd,crio,libvirt}/**}"
      - "/run/user/*/{docker.sock,podman/**}"
      - "${XDG_RUNTIME_DIR[@]}/{docker.sock,podman/**}"
      - "~/.docker/{run,desktop}/**"
    operations: &reaching [connect, sendto]
    unless: own_peer
    decision: deny
    message: "{{.Path}} runs containers outside the session"

  - name: socket-desktop
    paths:
      - "/run/{user/*/{bus,systemd/**},dbus/system_bus_socket,systemd/private,screen/**}"
      - "${XDG_RUNTIME_DIR[@]}/{bus,systemd/**}"
      - "{,@}/tmp/{tmux-*/*,dbus-*,.X11-unix/*}"
    operations: *reaching
    unless: own_peer
    decision: deny
    message: "{{.Path}} can run commands outside the session"

  - name: socket-keys
    paths:
      - "${SSH_AUTH_SOCK[@]}"
      - "/tmp/ssh-*/agent.*"
      - "~/.{ssh,gnupg}/**"
      - "/run/user/*/{gnupg/**,keyring/**,gcr/**,ssh-agent*,openssh_agent}"
    operations: *reaching
    unless: own_peer
    decision: deny
    message: "{{.Path}} signs with the user's private keys"

env_policy:
  remove_secrets: true
