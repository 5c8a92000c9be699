# Installing hooks, as pre-commit and lefthook do. git runs them later, outside the session.
file_rules:
  - name: with-git-hooks
    paths: ["${PROJECT_ROOT}/**/.{git,bare}/hooks/**", "${GIT_DIRS[@]}/hooks/**", "${OTHER_GIT_DIRS[@]}/hooks/**"]
    decision: allow
    grant: true
