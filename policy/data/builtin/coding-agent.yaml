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

  # No credential store may lie below these trees, or --fast could not leave reads to the kernel.
  - name: tool-caches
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

  - name: tool-cache-parents
    paths: ["~/{go,.cargo,.m2,.gradle,.ivy2,.nuget,.yarn,.bun,.bun/install,.config,.local,.local/share,.local/state}"]
    operations: [mkdir]
    decision: allow
