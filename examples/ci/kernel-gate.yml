# A GitHub Actions job that blocks a pull request unless its kernel may replace the base branch's.
# It has not been run on GitHub. It expects `rooftree` on the runner, which should be a quiet one.
name: kernel gate
on:
  pull_request:
    paths: [attention.c]
jobs:
  gate:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Build the old kernel and the new
        run: |
          git show "origin/$GITHUB_BASE_REF:attention.c" > old.c
          cc -O3 -shared -fPIC old.c -o old.so -lm
          cc -O3 -shared -fPIC attention.c -o new.so -lm
      - name: Gate  # 1 is a failed gate and 3 missing evidence; both fail the job
        run: rooftree gate policy.toml --evidence evidence.json --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evidence
          path: evidence.json
