# Sources and logins of RubyGems and Bundler.
file_rules:
  - name: with-ruby
    paths:
      - "~/.{gemrc,gem/credentials}"
      - "${BUNDLE_USER_CONFIG:-${BUNDLE_USER_HOME:-~/.bundle}/config}"
      - "${XDG_CONFIG_HOME:-~/.config}/gem/gemrc"
      - "${XDG_DATA_HOME:-~/.local/share}/gem/credentials"
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [GEM_HOST_API_KEY, "BUNDLE_*"]
