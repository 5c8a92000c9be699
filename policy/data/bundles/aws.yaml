# The AWS CLI's profiles and keys.
file_rules:
  - name: with-aws
    paths: ["~/.aws/**", "${AWS_SHARED_CREDENTIALS_FILE[@]}"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: ["AWS_*"]
