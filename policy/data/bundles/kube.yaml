# kubectl's clusters and their credentials.
file_rules:
  - name: with-kube
    paths: ["~/.kube/**", "${KUBECONFIG[@]}"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: [KUBECONFIG]
