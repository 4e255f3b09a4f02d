repos:
  - repo: https://git.test/hooks.git
    rev: v1.0
    hooks:
      - id: shout
