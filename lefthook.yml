# Turn these on with `lefthook install`.
pre-commit:
  jobs:
    - name: format
      glob: "*.rs"
      run: cargo fmt --check
    - name: clippy
      glob: ["*.rs", "Cargo.*"]
      run: cargo clippy --all-targets -- -D warnings

pre-push:
  jobs:
    - name: test
      run: cargo test
