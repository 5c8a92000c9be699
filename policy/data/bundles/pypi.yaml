# Index settings and tokens of Python's packaging tools.
file_rules:
  - name: with-pypi
    paths:
      - "~/.{pypirc,pip/pip.conf,condarc}"
      - "${XDG_CONFIG_HOME:-~/.config}/{pypoetry/auth.toml,pip/pip.conf,uv/uv.toml}"
      - "${XDG_DATA_HOME:-~/.local/share}/uv/credentials/**"
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: ["TWINE_*", "POETRY_{PYPI_TOKEN,HTTP_BASIC}_*", "UV_{PUBLISH_,*INDEX}*", "PIP_{,EXTRA_}INDEX_URL"]
