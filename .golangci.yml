version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    staticcheck:
      dot-import-whitelist:
        - github.com/throttlesafe/terraform-provider-throttlesafe/internal/e2e/harness
    # The layers of docs/guides/architecture.md.
    depguard:
      rules:
        aws-only-in-awsapi:
          files: ["!**/internal/awsapi/*", "!**/internal/e2e/**"]
          deny:
            - pkg: github.com/aws
        terraform-only-in-provider:
          files: ["**/internal/{awsapi,diff,explain,fleet,launch,reconcile,retry,sim,stored}/*"]
          deny:
            - pkg: github.com/hashicorp
        leaves-import-nothing-of-ours:
          files: ["**/internal/{fleet,retry,sim}/*"]
          deny:
            - pkg: github.com/throttlesafe
        deciding-and-storing-need-only-the-nouns:
          files: ["**/internal/{diff,launch,stored}/*"]
          list-mode: lax
          allow:
            - github.com/throttlesafe/terraform-provider-throttlesafe/internal/fleet
          deny:
            - pkg: github.com/throttlesafe
            - pkg: context
        the-loop-knows-no-sdk:
          files: ["**/internal/{explain,reconcile}/*", "!$test"]
          deny:
            - pkg: github.com/throttlesafe/terraform-provider-throttlesafe/internal/awsapi
        no-simulator-in-the-provider:
          files: ["**/internal/{awsapi,explain,provider,reconcile}/*", "!$test"]
          deny:
            - pkg: github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim
  exclusions:
    rules:
      # The suites share their words, which are exported only for that.
      - path: internal/e2e/
        linters: [revive]
        text: "^dot-imports:"
      - path: internal/e2e/(harness|edits)/
        linters: [revive]
        text: "^exported:"

formatters:
  enable:
    - gofmt
