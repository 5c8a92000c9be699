# Repository settings and passwords of Maven and Gradle.
file_rules:
  - name: with-maven
    paths: ["~/.m2/settings{,-security}.xml", "${GRADLE_USER_HOME:-~/.gradle}/gradle.properties"]
    operations: [read, list]
    decision: allow
    grant: true
env_policy:
  pass: ["ORG_GRADLE_PROJECT_*"]
