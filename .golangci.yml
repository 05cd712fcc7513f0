version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - forbidigo
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - wastedassign
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^lua\.(LTable\.(Raw.*|Next|ForEach|Len|MaxN|Append|Insert|Remove)|LState\.(Raw.*|Next|ForEach|ObjLen|[GS]et(Field|Table|Global|Metatable)|GetMetaField|SetFuncs|Register.*|PreloadModule|(New|Get)TypeMetatable|FindTable|P?Call.*|Equal|LessThan|Concat|ToStringMeta|NewFunctionFromProto))$
          msg: these misread the tables and functions that lval makes; use lval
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
