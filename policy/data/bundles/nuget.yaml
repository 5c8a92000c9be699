# NuGet's sources and their logins.
file_rules:
  - name: with-nuget
    paths:
      - "~/.nuget/NuGet/NuGet.Config"
      - "${XDG_CONFIG_HOME:-~/.config}/NuGet/NuGet.Config"
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: ["NUGET_*", "NuGetPackageSourceCredentials_*"]
