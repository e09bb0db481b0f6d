version: 2
project_name: fetch

before:
  hooks:
    - go run ./cmd/internal/manpages build/man
    - sh -c 'gzip -9nf build/man/*.1'
    - sh -c 'mkdir -p build/completions && for shell in bash zsh fish; do go run ./cmd/fetch completion $shell >build/completions/fetch.$shell || exit; done'

builds:
  - main: ./cmd/fetch
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - docs/*.md
      - {src: build/man/*, dst: man, strip_parent: true}
      - {src: build/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    description: Open any URL, and get the right bytes or an error
    maintainer: The fetch authors
    license: MIT
    section: net
    recommends: [ca-certificates]
    contents:
      - {src: build/man/*, dst: /usr/share/man/man1/}
      - {src: build/completions/fetch.bash, dst: /usr/share/bash-completion/completions/fetch}
      - {src: build/completions/fetch.zsh, dst: /usr/share/zsh/vendor-completions/_fetch}
      - {src: build/completions/fetch.fish, dst: /usr/share/fish/vendor_completions.d/fetch.fish}
      - {src: LICENSE, dst: /usr/share/doc/fetch/copyright}
      - {src: docs/*.md, dst: /usr/share/doc/fetch/}

checksum:
  name_template: SHA256SUMS

changelog:
  disable: true
