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
    # The layers of docs/guides/architecture.md.
    depguard:
      rules:
        aws-only-in-awsapi:
          files: ["!**/internal/awsapi/*", "!**/internal/e2e/**"]
          deny:
            - pkg: github.com/aws
        terraform-only-in-provider:
          files: ["**/internal/{awsapi,batch,plan,retry,sim}/*"]
          deny:
            - pkg: github.com/hashicorp
        leaves-import-nothing-of-ours:
          files: ["**/internal/{plan,retry,sim}/*"]
          deny:
            - pkg: github.com/throttlesafe
        no-simulator-in-the-provider:
          files: ["**/internal/{awsapi,batch,provider}/*"]
          deny:
            - pkg: github.com/throttlesafe/terraform-provider-throttlesafe/internal/sim

formatters:
  enable:
    - gofmt
