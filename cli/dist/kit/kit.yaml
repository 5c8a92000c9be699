# syntax=docker/sandbox-kit:3
# A Docker Sandboxes mixin. Copy the .deb to agenttrace.deb beside this file first.
# This file must not be called spec.yaml: sbx reads a file of that name as a kit of version 1 or 2.
schemaVersion: "3"
kind: mixin
displayName: agenttrace
description: Runs the sandbox's coding agents under a policy, and records what they do

build: |
  FROM scratch
  COPY agenttrace.deb /usr/local/share/agenttrace-kit/agenttrace.deb

capabilities:
  - type: com.docker.sandbox/lifecycle@1
    config:
      install:
        # A hook and not a build step, because the package needs the workload's own libraries.
        - description: Install the package
          user: "0"
          command: |
            set -e
            apt-get update
            apt-get install -y --no-install-recommends /usr/local/share/agenttrace-kit/agenttrace.deb
        - description: Check that an ordinary user can enforce a policy
          user: "1000"
          command: agenttrace doctor
        - description: Wrap the agents that are installed
          user: "0"
          command: |
            set -e
            PATH=$PATH:/home/agent/.local/bin:/home/agent/.opencode/bin:/usr/local/share/npm-global/bin
            agenttrace wrap install --in-place
            agenttrace wrap status
