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
      - {host: api.example.com, port: 443, protocol: rest, enforcement: enforce, access: read-only,
         deny_rules: [{method: GET, path: "/admin/*"}]}
      - {host: "*.files.example.com", ports: [80, 443]}
      - {host: db.test, port: 5432, allowed_ips: [10.1.0.0/16]}
    binaries:
      - {path: /opt/fetch}
  uploads:
    endpoints:
      - host: api.example.com
        port: 443
        protocol: rest
        enforcement: enforce
        rules:
          - allow: {method: PUT, path: "/files/*"}
          - allow: {method: POST, path: /search, query: {q: "a*"}}
      - {host: watched.test, port: 443, protocol: rest, enforcement: audit, access: read-only}
      - {host: graph.test, port: 443, protocol: graphql, enforcement: enforce, access: read-only}
      - {host: localhost, port: 8080}
    binaries: [{path: /opt/upload}]
  plain:
    endpoints: [{host: api.example.com, port: 443}]
    binaries: [{path: /opt/plain}]
