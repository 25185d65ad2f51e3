# A GitHub Actions workflow to copy to .github/workflows/syncproof.yml. Change the lines marked YOURS.
name: syncproof
on: [push, pull_request]

permissions:
  contents: read

jobs:
  conform:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install syncproof
        run: pip install ./third_party/syncproof # YOURS: a checkout, a wheel or a git URL
      - name: Keep the fetched Vulkan driver between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/syncproof
          key: syncproof-${{ hashFiles('third_party/syncproof/pyproject.toml') }} # YOURS
      - name: Build the adapter
        run: cmake -B build && cmake --build build --target adapter # YOURS
      - name: Run the suite # syncproof.waivers is YOURS, and may be empty
        run: |
          mkdir results
          syncproof conform --impl build/adapter --shard ${{ matrix.shard }}/2 --waivers syncproof.waivers \
            --failures results --junit results/junit.xml --report results/report.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: syncproof-${{ matrix.shard }}
          path: results
