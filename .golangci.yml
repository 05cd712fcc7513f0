version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # ST1005 is off because error strings are nginx's and LuaJIT's, letter for letter.
      checks: [all, -ST1003, -ST1005, -QF1001, -QF1008]
  exclusions:
    rules:
      # Tests misspell directives on purpose.
      - path: _test\.go
        linters: [misspell]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
