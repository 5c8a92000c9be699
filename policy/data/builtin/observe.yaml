version: 1
name: observe
description: Allows and records everything.
nested_sandboxes: allow

defaults:
  read: allow
  write: allow
  command: allow
  network: allow
  unix: allow
  signal: allow
