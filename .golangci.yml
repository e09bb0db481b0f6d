version: "2"
run:
  tests: true
  build-tags: [long]
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    # A service finds its trace in the context of each record.
    sloglint:
      context: all
    # The import rule. Of this module, each folder may import only what it lists.
    depguard:
      rules:
        uri:
          list-mode: lax
          files: ["**/uri/*.go", "!$test"]
          deny: &module
            - {pkg: github.com/fetch/fetch, desc: see docs/architecture.md}
        contract:
          list-mode: lax
          files: ["**/schemes/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
        format:
          list-mode: lax
          files: ["**/internal/format/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/format
        disk:
          list-mode: lax
          files: ["**/internal/disk/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/disk
        dispatch:
          list-mode: lax
          files: ["**/internal/dispatch/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/dispatch
        wire:
          list-mode: lax
          files: ["**/internal/wire/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/wire
            - github.com/fetch/fetch/internal/format
        handlers:
          list-mode: lax
          files: ["**/schemes/*/*.go", "!**/schemes/iofs/*.go", "!**/schemes/mem/*.go", "!**/schemes/schemetest/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/wire
            - github.com/fetch/fetch/internal/format
            - github.com/fetch/fetch/internal/disk
        contract-only:
          list-mode: lax
          files: ["**/schemes/iofs/*.go", "**/schemes/mem/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
        stream:
          list-mode: lax
          files: ["**/internal/stream/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/stream
            - github.com/fetch/fetch/internal/dispatch
        walk:
          list-mode: lax
          files: ["**/internal/walk/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/walk
            - github.com/fetch/fetch/internal/stream
            - github.com/fetch/fetch/internal/dispatch
            - github.com/fetch/fetch/internal/format
        options:
          list-mode: lax
          files: ["**/internal/options/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/walk
            - github.com/fetch/fetch/internal/dispatch
            - github.com/fetch/fetch/internal/format
        remote:
          list-mode: lax
          files: ["**/internal/remote/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/options
            - github.com/fetch/fetch/internal/walk
            - github.com/fetch/fetch/internal/stream
            - github.com/fetch/fetch/internal/dispatch
            - github.com/fetch/fetch/internal/format
            - github.com/fetch/fetch/internal/disk/cache
            - github.com/fetch/fetch/internal/disk/journal
        download:
          list-mode: lax
          files: ["**/internal/download/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/download
            - github.com/fetch/fetch/internal/remote
            - github.com/fetch/fetch/internal/options
            - github.com/fetch/fetch/internal/stream
            - github.com/fetch/fetch/internal/dispatch
            - github.com/fetch/fetch/internal/format
            - github.com/fetch/fetch/internal/disk
        transfer:
          list-mode: lax
          files: ["**/internal/transfer/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/download
            - github.com/fetch/fetch/internal/remote
            - github.com/fetch/fetch/internal/options
            - github.com/fetch/fetch/internal/walk
            - github.com/fetch/fetch/internal/stream
            - github.com/fetch/fetch/internal/dispatch
            - github.com/fetch/fetch/internal/format
            - github.com/fetch/fetch/internal/disk
        run:
          list-mode: lax
          files: ["**/internal/run/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/run
            - github.com/fetch/fetch/internal/transfer
            - github.com/fetch/fetch/internal/download
            - github.com/fetch/fetch/internal/remote
            - github.com/fetch/fetch/internal/options
            - github.com/fetch/fetch/internal/walk
            - github.com/fetch/fetch/internal/stream
            - github.com/fetch/fetch/internal/dispatch
            - github.com/fetch/fetch/internal/format
            - github.com/fetch/fetch/internal/disk
        root:
          list-mode: lax
          files: ["${base-path}/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/run
            - github.com/fetch/fetch/internal/download
            - github.com/fetch/fetch/internal/transfer
            - github.com/fetch/fetch/internal/remote
            - github.com/fetch/fetch/internal/options
            - github.com/fetch/fetch/internal/walk
            - github.com/fetch/fetch/internal/stream
            - github.com/fetch/fetch/internal/dispatch
            - github.com/fetch/fetch/internal/format
            - github.com/fetch/fetch/internal/disk
            - github.com/fetch/fetch/internal/wire
            - github.com/fetch/fetch/schemes/data
            - github.com/fetch/fetch/schemes/file
            - github.com/fetch/fetch/schemes/ftp
            - github.com/fetch/fetch/schemes/gopher
            - github.com/fetch/fetch/schemes/http
            - github.com/fetch/fetch/schemes/mailto
        archive:
          list-mode: lax
          files: ["**/archive/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch$
            - github.com/fetch/fetch/internal/options
            - github.com/fetch/fetch/internal/transfer
            - github.com/fetch/fetch/internal/disk
        signature:
          list-mode: lax
          files: ["**/signature/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch$
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch/internal/format/textfile
        schemetest:
          list-mode: lax
          files: ["**/schemes/schemetest/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch$
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/schemes$
        cli:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/uri
            - github.com/fetch/fetch/internal/base
            - github.com/fetch/fetch$
            - github.com/fetch/fetch/archive
            - github.com/fetch/fetch/signature
            - github.com/fetch/fetch/internal/cli
            - github.com/fetch/fetch/internal/format/netrc
            - github.com/fetch/fetch/internal/format/textfile
            - github.com/fetch/fetch/schemes
        public-cli:
          list-mode: lax
          files: ["${base-path}/cli/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch$
            - github.com/fetch/fetch/internal/cli
        command:
          list-mode: lax
          files: ["**/cmd/fetch/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/fetch/fetch/cli
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
