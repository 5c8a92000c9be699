version: 1
name: coding-agent
description: >-
  Reads everything but credential stores. Writes the workspace, temporary directories and tool caches.
  The network is open and recorded.
extends: workspace
merge: append

defaults:
  network: allow

file_rules:
  - name: temporary
    paths: ["/tmp/**", "/var/tmp/**", "${TMPDIR[@]}/**"]
    decision: allow

  # Most of a cache is data, or code that runs only as part of the user's own builds. These parts run by
  # themselves.
  - name: startup-caches
    paths:
      - "${XDG_CACHE_HOME:-~/.cache}/{*,*/*}.{sh,zsh,bash,fish,nu,elv,xsh,ps1,zwc,vim,lua,el,elc}"
      - "${XDG_CACHE_HOME:-~/.cache}/{{,.}zcompdump,p10k-}*{,/**}"
      - "${XDG_CACHE_HOME:-~/.cache}/{gitstatus,oh-my-zsh,oh-my-posh,zsh,zsh4humans,prezto,antidote,antibody}/**"
      - "${XDG_CACHE_HOME:-~/.cache}/{antigen,zinit,zim,znap,zsh-snap,zplug,sheldon,blesh,direnv,carapace}/**"
      - "${XDG_CACHE_HOME:-~/.cache}/{fish/generated_completions,nvim/luac,dein,vim,emacs,doom,helix}/**"
      - "${XDG_CACHE_HOME:-~/.cache}/{JetBrains/*/plugins,pre-commit/repo*,prek/{hooks,repos,tools}}/**"
      - "${PRE_COMMIT_HOME[@]}/repo*/**"
    except: ["**/__pycache__/**", "**/*.{log,lock}"]
    operations: [write, create, rename, link, symlink]
    decision: audit
    message: "a shell, editor or hook manager runs {{.Path}} later, outside the session"

  # No credential store may lie below the trees of these rules, or --fast could not leave reads to the kernel.
  - name: tool-caches
    paths:
      - "${XDG_CACHE_HOME:-~/.cache}/**"
      - "${PRE_COMMIT_HOME[@]}/**"
      - "${XDG_CONFIG_HOME:-~/.config}/{chromium,google-chrome,google-chrome-for-testing}-headless/**"
      - "${XDG_STATE_HOME:-~/.local/state}/mise/{tracked-configs,hook-env-checks}/**"
      - "${XDG_DATA_HOME:-~/.local/share}/mise/migrations/**"
      - "${MISE_CACHE_DIR[@]}/**"
      - "~/.nuget/packages/**"
      - "${NUGET_PACKAGES[@]}/**"
      - "${XDG_DATA_HOME:-~/.local/share}/NuGet/{http-cache,v3-cache,plugins-cache}/**"
    decision: allow

  - name: tool-javascript
    paths:
      - "~/.{npm,pnpm-store,node-gyp,yarn/berry}/**"
      - "${npm_config_cache[@]}/**"
      - "${NPM_CONFIG_CACHE[@]}/**"
      # pnpm links a file into _tmp_* to learn whether its store is on the project's file system.
      - "${PNPM_HOME:-${XDG_DATA_HOME:-~/.local/share}/pnpm}/{store,_tmp_*}/**"
      - "${npm_config_store_dir[@]}/**"
      - "${pnpm_config_store_dir[@]}/**"
      - "${XDG_STATE_HOME:-~/.local/state}/pnpm/**"
      - "${XDG_DATA_HOME:-~/.local/share}/yarn/berry/**"
      - "${YARN_CACHE_FOLDER[@]}/**"
      - "${YARN_GLOBAL_FOLDER[@]}/{cache,index,metadata,store,telemetry.json}/**"
      - "${BUN_INSTALL:-~/.bun}/install/cache/**"
      - "${BUN_INSTALL_CACHE_DIR[@]}/**"
      - "${DENO_DIR[@]}/**"
      - "${COREPACK_HOME[@]}/**"
      - "${NODE_COMPILE_CACHE[@]}/**"
      - "${PLAYWRIGHT_BROWSERS_PATH[@]}/**"
      - "${CYPRESS_CACHE_FOLDER[@]}/**"
      - "${NVM_DIR:-~/.nvm}/.cache/**"
      - "${XDG_CONFIG_HOME:-~/.config}/{nextjs-nodejs,astro,turborepo/telemetry.json}/**"
    decision: allow

  - name: tool-python
    paths:
      - "${PIP_CACHE_DIR[@]}/**"
      - "${UV_CACHE_DIR[@]}/**"
      - "${POETRY_CACHE_DIR[@]}/**"
      - "${PDM_CACHE_DIR[@]}/**"
      - "${PIXI_CACHE_DIR[@]}/**"
      - "${MYPY_CACHE_DIR[@]}/**"
      - "${RUFF_CACHE_DIR[@]}/**"
      - "${PYTHONPYCACHEPREFIX[@]}/**"
      # Projects' own environments, which these tools keep away from the project.
      - "${XDG_DATA_HOME:-~/.local/share}/{virtualenv,virtualenvs,hatch/env,pdm/venvs}/**"
      - "${XDG_STATE_HOME:-~/.local/state}/{pdm,pipx}/log/**"
      - "${PIPX_HOME:-~/.local/pipx}/{logs,.cache}/**"
      # uv locks the folders of installed tools and interpreters even to look into them.
      - "${UV_TOOL_DIR:-${XDG_DATA_HOME:-~/.local/share}/uv/tools}/.{lock,gitignore,tmp*}"
      - "${UV_PYTHON_INSTALL_DIR:-${XDG_DATA_HOME:-~/.local/share}/uv/python}/.{lock,gitignore,tmp*}"
    decision: allow

  - name: tool-rust
    paths:
      - "${CARGO_HOME:-~/.cargo}/{registry,git}/**"
      - "${CARGO_HOME:-~/.cargo}/{.package-cache,.package-cache-mutate,.global-cache,.global-cache-journal}"
      - "${CARGO_TARGET_DIR[@]}/**"
      - "${CARGO_TARGET_DIR[@]}??????/**" # cargo makes it under a temporary name
      - "${CARGO_BUILD_TARGET_DIR[@]}/**"
      - "${CARGO_BUILD_BUILD_DIR[@]}/**"
      - "${SCCACHE_DIR[@]}/**"
    decision: allow

  - name: tool-go
    paths:
      - "~/go/pkg/**"
      - "${GOPATH[@]}/pkg/**"
      - "${GOMODCACHE[@]}/**"
      - "${GOCACHE[@]}/**"
      - "${GOTMPDIR[@]}/**"
      - "${GOLANGCI_LINT_CACHE[@]}/**"
      - "${XDG_CONFIG_HOME:-~/.config}/go/telemetry/**"
    decision: allow

  - name: tool-jvm
    paths:
      - "~/.{m2/repository,m2/wrapper,ivy2/cache,ivy2/local,sbt/boot,sbt/launchers,java/fonts,openjfx/cache}/**"
      - "~/.ivy2/.sbt.ivy.lock"
      - "${MAVEN_USER_HOME[@]}/wrapper/**"
      - "${GRADLE_USER_HOME:-~/.gradle}/{caches,daemon,native,notifications,wrapper,workers,.tmp}/**"
      - "${GRADLE_USER_HOME:-~/.gradle}/{buildOutputCleanup,build-scan-data,kotlin-profile,android}/**"
      - "${XDG_DATA_HOME:-~/.local/share}/kotlin/daemon/**"
      - "${COURSIER_CACHE[@]}/**"
    decision: allow

  - name: tool-ruby
    paths:
      - "${BUNDLE_USER_CACHE:-${BUNDLE_USER_HOME:-~/.bundle}/cache}/**"
      - "${GEM_SPEC_CACHE:-~/.gem/specs}/**"
      - "${XDG_DATA_HOME:-~/.local/share}/gem/specs/**"
      - "${XDG_STATE_HOME:-~/.local/state}/gem/last_update_check"
    decision: allow

  - name: tool-c
    paths:
      - "${CCACHE_DIR:-~/.ccache}/**"
      - "${CCACHE_TEMPDIR[@]}/**"
      - "${XDG_RUNTIME_DIR[@]}/{ccache-tmp,just}/**"
      - "${CONAN_HOME:-~/.conan2}/p/**"
      - "${VCPKG_DEFAULT_BINARY_CACHE[@]}/**"
      - "${VCPKG_DOWNLOADS[@]}/**"
      - "${CPM_SOURCE_CACHE[@]}/**"
      - "${ZIG_GLOBAL_CACHE_DIR[@]}/**"
    decision: allow

  # `pyenv init` and its kin write a model of their shims, and compare the real ones with it. A shell
  # that starts outside the session at that moment would copy the model, hence the low finding.
  - name: startup-minor-shim-models
    paths:
      - "${PYENV_ROOT:-~/.pyenv}/shims/.pyenv-{,source-}shim"
      - "${RBENV_ROOT:-~/.rbenv}/shims/.rbenv-shim"
      - "${NODENV_ROOT:-~/.nodenv}/shims/.nodenv-shim"
      - "${GOENV_ROOT:-~/.goenv}/shims/.goenv-shim"
      - "${JENV_ROOT:-~/.jenv}/shims/.jenv-shim"
    operations: [create, write, chmod, delete]
    decision: audit
    message: "{{.Path}} is the model for a version manager's shims"

  # pyenv writes these anew each time. They serve only `source activate` and the like.
  - name: startup-minor-sourced-shims
    paths: ["${PYENV_ROOT:-~/.pyenv}/shims/{activate,activate.{csh,fish,nu},gettext.sh}"]
    operations: [write]
    decision: audit
    message: "a shell outside the session may read {{.Path}}"

  # `fnm env` gives each shell a new link to a version of Node.js, and puts that link on the shell's PATH.
  - name: tool-fnm-links
    paths: &fnm_links
      - "${XDG_RUNTIME_DIR:-${XDG_STATE_HOME:-~/.local/state}}/fnm_multishells/*"
    operations: [symlink]
    decision: allow

  - name: startup-fnm-links
    paths: *fnm_links
    operations: [delete]
    decision: audit
    message: "a shell outside the session may have {{.Path}} on its PATH"

  # Projects ask for these interpreters, and the tools fetch them unasked.
  - name: startup-toolchains
    paths:
      - "${UV_PYTHON_INSTALL_DIR:-${XDG_DATA_HOME:-~/.local/share}/uv/python}/*/**"
      - "${GRADLE_USER_HOME:-~/.gradle}/jdks/*/**"
      - "${PNPM_HOME:-${XDG_DATA_HOME:-~/.local/share}/pnpm}/.tools/**"
    except: ["**/__pycache__/**"]
    operations: [write, create, delete, rmdir, mkdir, rename, link, symlink, chmod]
    decision: audit
    message: "{{.Path}} belongs to a toolchain that also runs outside the session"

  - name: tool-cache-parents
    paths:
      - "~/{go,.m2,.ivy2,.sbt,.java,.nuget,.yarn,.yarn/bin,.bundle,.gem,.config,.local,.local/share,.local/state}"
      - "${GOPATH[@]}"
      - "${CARGO_HOME:-~/.cargo}"
      - "${GRADLE_USER_HOME:-~/.gradle}{,/jdks}"
      - "${BUN_INSTALL:-~/.bun}{,/install}"
      - "${YARN_GLOBAL_FOLDER[@]}"
      - "${PNPM_HOME[@]}"
      - "${PIPX_HOME:-~/.local/pipx}{,/venvs}"
      - "${UV_TOOL_DIR[@]}"
      - "${UV_PYTHON_INSTALL_DIR[@]}"
      - "${PYENV_ROOT:-~/.pyenv}/{shims,versions}"
      - "${RBENV_ROOT:-~/.rbenv}/{,shims,versions}"
      - "${FNM_DIR:-${XDG_DATA_HOME:-~/.local/share}/fnm}{,/node-versions,/aliases}"
      - "${XDG_RUNTIME_DIR:-${XDG_STATE_HOME:-~/.local/state}}/fnm_multishells"
      - "${XDG_CONFIG_HOME:-~/.config}/{,go,pypoetry,turborepo}"
      - "${XDG_DATA_HOME:-~/.local/share}/{,pnpm,yarn,uv,uv/tools,uv/python,mise,hatch,pdm,gem,kotlin,NuGet}"
      - "${XDG_STATE_HOME:-~/.local/state}/{,mise,pdm,pipx,gem}"
    operations: [mkdir]
    decision: allow
