version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - fatcontext
    - forcetypeassert
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        nomad-api-only:
          list-mode: lax
          allow:
            - github.com/hashicorp/nomad/api
          deny:
            - pkg: github.com/hashicorp/nomad/
              desc: the rest of Nomad is under the Business Source License
        aws-sdk-in-one-package:
          files: ["!**/cloud/aws*/**", "!**/test/**", "!$test"]
          deny:
            - pkg: github.com/aws/
              desc: only the packages under cloud/ speak to AWS
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - aws-ec2

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
