# A Docker Sandboxes mixin. Copy the .deb to files/home/agenttrace.deb beside this file first.
schemaVersion: "1"
kind: mixin
name: agenttrace
displayName: agenttrace
description: Runs the sandbox's coding agents under a policy, and records what they do

commands:
  install:
    - description: Install the package
      user: "0"
      command: |
        set -e
        apt-get update
        apt-get install -y --no-install-recommends "$(getent passwd 1000 | cut -d: -f6)/agenttrace.deb"
    - description: Check that this kernel lets an ordinary user enforce a policy
      user: "1000"
      command: agenttrace doctor
    - description: Wrap the agents that are installed
      user: "0"
      command: |
        set -e
        home=$(getent passwd 1000 | cut -d: -f6)
        PATH=$PATH:$home/.local/bin:$home/.opencode/bin:/usr/local/share/npm-global/bin
        agenttrace wrap install --in-place
        agenttrace wrap status
