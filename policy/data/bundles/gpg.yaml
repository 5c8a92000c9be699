# gpg signs and decrypts through a gpg-agent that is already running. The private keys stay closed.
file_rules:
  - name: with-gpg
    paths: ["${GNUPGHOME:-~/.gnupg}/{,gpg.conf,common.conf,pubring.kbx,pubring.gpg,public-keys.d/**}"]
    operations: [read, list]
    decision: allow
    grant: true
  - name: with-gpg-state
    paths: ["${GNUPGHOME:-~/.gnupg}/{trustdb.gpg,random_seed,*.lock,.#lk*}"]
    decision: allow
    grant: true
unix_socket_rules:
  - name: with-gpg
    paths:
      - "${GNUPGHOME:-~/.gnupg}/S.{gpg-agent,keyboxd}"
      - "/run/user/*/gnupg/{,*/}S.{gpg-agent,keyboxd}"
    operations: [connect]
    decision: allow
    grant: true
env_policy:
  pass: [GNUPGHOME, GPG_TTY]
