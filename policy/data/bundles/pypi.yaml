# Index settings and tokens of Python's packaging tools.
file_rules:
  - name: with-pypi
    paths: ["~/.pypirc", "${XDG_CONFIG_HOME:-~/.config}/pypoetry/auth.toml"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: ["TWINE_*", "POETRY_PYPI_TOKEN_*", UV_PUBLISH_TOKEN, PIP_INDEX_URL, PIP_EXTRA_INDEX_URL]
