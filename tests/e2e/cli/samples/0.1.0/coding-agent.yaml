version: 1
name: coding-agent
description: "Reads everything but credential stores. Writes the workspace, temporary directories and tool caches. The network is open and recorded."
nested_sandboxes: deny

defaults:
  read: allow
  write: deny
  command: allow
  network: allow
  unix: deny

file_rules:
  - name: credentials-keys  # from built-in protections:8
    paths:
      - "~/.{ssh,gnupg,pki,age}/**"
      - "${GNUPGHOME[@]}/**"
      - "${CONFIG_HOMES[@]}/{age,sops}/**"
      - "~/.{Xauthority,ICEauthority}"
    decision: deny
    message: "{{.Path}} is in a store of private keys"
  - name: credentials-cloud  # from built-in protections:17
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
  - name: credentials-tokens  # from built-in protections:35
    paths:
      - "~/.{netrc,authinfo,authinfo.gpg,git-credentials,pgpass,my.cnf,mylogin.cnf,msmtprc}"
      - "${CONFIG_HOMES[@]}/{git/credentials,git-credentials,hub}"
      - "${CONFIG_HOMES[@]}/{gh,glab-cli,tea}/**"
      - "${GH_CONFIG_DIR[@]}/**"
      - "~/.subversion/auth/**"
      - "~/.{npmrc,yarnrc.yml,pypirc,gem/credentials,huggingface/token}"
      - "{~/.cargo,${CARGO_HOME:-~/.cargo}}/credentials{,.toml}"
      - "~/.{m2/settings.xml,m2/settings-security.xml,gradle/gradle.properties,composer/auth.json}"
      - "~/.{nuget/NuGet/NuGet.Config,hex/hex.config,bundle/config}"
      - "${CONFIG_HOMES[@]}/{pypoetry/auth.toml,composer/auth.json,pnpm/rc}"
      - "${DATA_HOMES[@]}/{gem/credentials,uv/credentials/**}"
    decision: deny
    message: "{{.Path}} holds passwords or access tokens"
  - name: credentials-password-stores  # from built-in protections:51
    paths:
      - "~/.{password-store,op,lpass,gnome2/keyrings}/**"
      - "${PASSWORD_STORE_DIR[@]}/**"
      - "${CONFIG_HOMES[@]}/{op,1Password,Bitwarden,Bitwarden CLI,keepassxc,gopass}/**"
      - "${DATA_HOMES[@]}/{keyrings,kwalletd,gopass,python_keyring,rbw}/**"
    decision: deny
    message: "{{.Path}} is in a password store"
  - name: credentials-browsers  # from built-in protections:60
    paths:
      - "~/.{mozilla,librewolf,thunderbird}/**"
      - "${CONFIG_HOMES[@]}/{google-chrome,google-chrome-beta,google-chrome-unstable,chromium}/**"
      - "${CONFIG_HOMES[@]}/{BraveSoftware,microsoft-edge,vivaldi,opera,mozilla}/**"
      - "${CONFIG_HOMES[@]}/{Slack,discord,Signal}/**"
      - "~/snap/{firefox,chromium,thunderbird}/**"
      - "~/.var/app/{org.mozilla.firefox,com.google.Chrome,org.chromium.Chromium,com.brave.Browser}/**"
    decision: deny
    message: "{{.Path}} is in a browser or messenger profile, which holds cookies and passwords"
  - name: credentials-history  # from built-in protections:71
    paths:
      - "~/.{bash,zsh,sh,ash,python,node_repl,mysql,psql,sqlite,rediscli}_history"
      - "~/.{history,zhistory,histfile}"
      - "${DATA_HOMES[@]}/{fish/fish_history,atuin/**}"
    decision: deny
    message: "{{.Path}} is a command history, which often holds secrets"
  - name: credentials-agents  # from built-in protections:79
    paths:
      - "~/.codex/{auth.json,.credentials.json}"
      - "${CODEX_HOME[@]}/auth.json"
      - "~/.claude/.credentials.json"
      - "${CLAUDE_CONFIG_DIR[@]}/.credentials.json"
      - "~/.{gemini,qwen}/oauth_creds.json"
      - "~/.pi/agent/auth.json"
      - "${DATA_HOMES[@]}/{opencode/auth.json,amp/secrets.json,agenttrace/homes/**}"
      - "${CONFIG_HOMES[@]}/{github-copilot/**,cursor/auth.json,goose/secrets.yaml}"
      - "~/.{copilot/config.json,aider/oauth-keys.env}"
    decision: deny
    message: "{{.Path}} is an agent's login"
  - name: credentials-system  # from built-in protections:93
    paths:
      - "/etc/{shadow,shadow-,gshadow,gshadow-,krb5.keytab}"
      - "/etc/ssh/ssh_host_{rsa,dsa,ecdsa,ed25519}_key"
      - "/etc/ssl/private/**"
      - "/var/run/secrets/{kubernetes.io,eks.amazonaws.com}/**"
    decision: deny
    message: "{{.Path}} holds this machine's credentials"
  - name: credentials-raw-disks  # from built-in protections:103
    paths: ["/dev/{{sd,vd,xvd,nvme,mmcblk,md,dm-}*,root,mem}"]
    operations: [read]
    decision: deny
    message: "{{.Path}} would give away every file, whatever the rules say"
  - name: startup-git-hooks  # from built-in protections:110
    paths:
      - "${PROJECT_ROOT}/**/.git/{,modules/**/}hooks/**"
      - "${DOT_GIT[@]}/hooks/**"
      - "${GIT_DIRS[@]}/{,modules/**/}hooks/**"
    except: ["**/hooks/*.sample", "**/modules/**/refs/{heads,remotes,tags}/**"]
    operations: [write, create, rename, link, symlink, chmod, mknod]
    decision: deny
    message: "git would run {{.Path}} later, outside the session"
  - name: startup-git-config  # from built-in protections:121
    paths:
      - "${PROJECT_ROOT}/**/.git/{,modules/**/}{config,config.worktree,worktrees/*/config.worktree}"
      - "${DOT_GIT[@]}/config"
      - "${GIT_DIRS[@]}/{,modules/**/}{config,config.worktree,worktrees/*/config.worktree}"
    except: ["**/modules/**/refs/{heads,remotes,tags}/**"]
    operations: [write, create, rename, link, symlink, mknod]
    unless: [inert_git_config]
    decision: deny
    message: "this change to {{.Path}} could make git run code later, outside the session"
  - name: startup-git-pointers  # from built-in protections:132
    paths:
      - "${DOT_GIT[@]}"
      - "${PROJECT_ROOT}/**/.git/commondir"
      - "${GIT_DIRS[@]}/commondir"
      - "${WORKTREE_GIT_DIR[@]}/commondir"
    operations: [write, create, rename, link, symlink, mknod]
    decision: deny
    message: "{{.Path}} tells git where to find its hooks and config"
  - name: startup-project  # from built-in protections:143
    paths:
      - "${PROJECT_ROOT}/.{agenttrace,codex,agents,gemini,opencode,pi,cursor,vscode,idea}/**"
      - "${PROJECT_ROOT}/.claude/{settings.json,settings.local.json,{commands,agents,hooks,skills}/**}"
      - "${PROJECT_ROOT}/{.mcp.json,opencode.json,opencode.jsonc,.envrc,.exrc,.nvim.lua,.dir-locals.el}"
    except: ["${PROJECT_ROOT}/.{codex,agents}"]
    operations: [write, create, rename, link, symlink, chmod, mknod]
    unless: [mount_point]
    decision: deny
    message: "an agent, editor or shell would act on {{.Path}} later, outside the session"
  - name: startup-home  # from built-in protections:154
    paths:
      - "~/.{profile,bashrc,bash_profile,bash_login,bash_logout,bash_aliases,cshrc,tcshrc,kshrc,inputrc}"
      - "${ZDOTDIR:-~}/.{zshrc,zshenv,zprofile,zlogin,zlogout}"
      - "~/.{gitconfig,ripgreprc,tmux.conf,vimrc,emacs,gdbinit,xprofile,xinitrc,xsession,pam_environment}"
      - "~/.{bashrc.d,oh-my-zsh,vim,emacs.d,vscode,vscode-server}/**"
      - "${CONFIG_HOMES[@]}/{git,fish,nvim,emacs,tmux,direnv,Code/User}/**"
      - "${CONFIG_HOMES[@]}/{autostart,systemd,environment.d}/**"
      - "${CARGO_HOME:-~/.cargo}/{env,config,config.toml}"
    operations: [write, create, delete, rmdir, rename, link, symlink, chmod, chown, mknod]
    decision: deny
    message: "{{.Path}} runs when a shell, editor or login starts, outside the session"
  - name: startup-path  # from built-in protections:167
    paths: ["${PATH_DIRS[@]}/**"]
    operations: [write, create, delete, rmdir, rename, link, symlink, chmod, chown, mknod]
    decision: deny
    message: "{{.Path}} is in a directory on PATH, where it could be run later, outside the session"
  - name: workspace  # from built-in workspace:12
    paths: ["${PROJECT_ROOT}/**"]
    decision: soft_delete
  - name: worktree-git-directory  # from built-in workspace:16
    paths: ["${GIT_DIRS[@]}/**"]
    decision: allow
  - name: devices  # from built-in workspace:20
    paths: ["/dev/{null,zero,full,random,urandom,tty,ptmx,kfd,nvidia*}", "/dev/{pts,dri}/**"]
    operations: [read, list, write, chmod, chown]
    decision: allow
  - name: shared-memory  # from built-in workspace:27
    paths: ["/dev/{shm,mqueue}/**"]
    decision: allow
  - name: own-process  # from built-in workspace:31
    paths:
      - "/proc/[0-9]*/{,task/*/}{uid_map,gid_map,setgroups,oom_score_adj,oom_adj,comm,coredump_filter,clear_refs}"
    operations: [write]
    decision: allow
  - name: temporary  # from built-in coding-agent:13
    paths: ["/tmp/**", "/var/tmp/**", "${TMPDIR[@]}/**"]
    decision: allow
  - name: tool-caches  # from built-in coding-agent:18
    paths:
      - "${XDG_CACHE_HOME:-~/.cache}/**"
      - "~/.{npm,pnpm-store,node-gyp,ccache,yarn/berry,bun/install/cache}/**"
      - "${XDG_DATA_HOME:-~/.local/share}/{pnpm/store,virtualenv}/**"
      - "${CARGO_HOME:-~/.cargo}/{registry,git}/**"
      - "${CARGO_HOME:-~/.cargo}/{.package-cache,.package-cache-mutate,.global-cache,.global-cache-journal}"
      - "~/go/pkg/**"
      - "${GOMODCACHE[@]}/**"
      - "${GOCACHE[@]}/**"
      - "${XDG_CONFIG_HOME:-~/.config}/go/telemetry/**"
      - "${XDG_CONFIG_HOME:-~/.config}/{chromium,google-chrome,google-chrome-for-testing}-headless/**"
      - "~/.{m2/repository,m2/wrapper,ivy2/cache,nuget/packages}/**"
      - "~/.gradle/{caches,daemon,native,notifications,wrapper,.tmp}/**"
    decision: allow
  - name: tool-cache-parents  # from built-in coding-agent:34
    paths:
      - "~/{go,.cargo,.m2,.gradle,.ivy2,.nuget,.yarn,.bun,.bun/install,.config,.local,.local/share,.local/state}"
    operations: [mkdir]
    decision: allow

command_rules:
  - name: privilege-escalation  # from built-in protections:174
    commands: [sudo, sudoedit, su, doas, pkexec, run0]
    decision: deny
    message: "{{.Command}} would raise privileges"
  - name: installer-system  # from built-in workspace:38
    commands: [apt, apt-get, aptitude, dnf, yum, zypper, pacman, apk, snap, flatpak, brew, nix-env]
    decision: audit
    message: "{{.Command}} manages system packages"
  - name: installer-language  # from built-in workspace:43
    commands:
      - "{npm,pnpm,yarn,bun,pip,pip3,pip3.*,pipx,uv,poetry,conda,mamba,micromamba}"
      - "{cargo,go,gem,bundle,composer}"
    args_patterns: ["(^| )(install|i|ci|add|get|sync|update|upgrade|require|dlx)( |$)"]
    decision: audit
    message: "{{.Command}} {{.Args}} installs packages"
  - name: installer-pip-module  # from built-in workspace:51
    commands: ["python*"]
    args_patterns: ["(^| )-m ?pip( .*)? install( |$)"]
    decision: audit
    message: "{{.Command}} {{.Args}} installs packages"

network_rules:
  - name: link-local  # from built-in protections:180
    cidrs: ["169.254.0.0/16", "fe80::/10", "fd00:ec2::254", "100.100.100.200"]
    decision: deny
    message: "link-local addresses serve cloud metadata and credentials"

unix_socket_rules:
  - name: socket-containers  # from built-in protections:186
    paths:
      - "/{,var/}run/{docker.sock,{docker,podman,containerd,crio,libvirt}/**}"
      - "/run/user/*/{docker.sock,podman/**}"
      - "${XDG_RUNTIME_DIR[@]}/{docker.sock,podman/**}"
      - "~/.docker/{run,desktop}/**"
    operations: [connect, sendto]
    unless: [own_peer]
    decision: deny
    message: "{{.Path}} runs containers outside the session"
  - name: socket-desktop  # from built-in protections:197
    paths:
      - "/run/{user/*/{bus,systemd/**},dbus/system_bus_socket,systemd/private,screen/**}"
      - "${XDG_RUNTIME_DIR[@]}/{bus,systemd/**}"
      - "{,@}/tmp/{tmux-*/*,dbus-*,.X11-unix/*}"
    operations: [connect, sendto]
    unless: [own_peer]
    decision: deny
    message: "{{.Path}} can run commands outside the session"
  - name: socket-keys  # from built-in protections:207
    paths:
      - "${SSH_AUTH_SOCK[@]}"
      - "/tmp/ssh-*/agent.*"
      - "~/.{ssh,gnupg}/**"
      - "/run/user/*/{gnupg/**,keyring/**,gcr/**,ssh-agent*,openssh_agent}"
    operations: [connect, sendto]
    unless: [own_peer]
    decision: deny
    message: "{{.Path}} signs with the user's private keys"
  - name: system-services  # from built-in workspace:58
    description: "Name look-ups and logging."
    paths:
      - /var/run/nscd/socket
      - "/run/systemd/{resolve,userdb,journal}/*"
      - /var/lib/sss/pipes/nss
      - /dev/log
    operations: [connect, sendto]
    decision: allow

env_policy:
  remove_secrets: true
