# For `git lfs install` and its like, which change the user's own git config and then install hooks.
warning: "--with git-setup: your git config and this repository's hooks can be changed, and run outside the session"
file_rules:
  - name: with-git-setup
    paths:
      - "{~/.gitconfig,${XDG_CONFIG_HOME:-~/.config}/git/config}{,.lock}"
      - "${PROJECT_ROOT}/**/.{git,bare}/hooks/**"
      - "${GIT_DIRS[@]}/hooks/**"
      - "${OTHER_GIT_DIRS[@]}/hooks/**"
    decision: allow
    grant: true
