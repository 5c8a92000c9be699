kind: sandbox
name: demo
---
kind: policy
version: 1
filesystem_policy:
  include_workdir: true
  read_only: [/usr, /etc]
  read_write: [/var/scratch]
process: {run_as_user: sandbox}
network_policies:
  api:
    name: example-api
    endpoints:
      - {host: api.example.com, port: 443, protocol: rest, access: read-only}
      - {host: "*.files.example.com", ports: [80, 443]}
      - {host: db.test, port: 5432, allowed_ips: [10.1.0.0/16]}
    binaries:
      - {path: /opt/fetch}
