name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        torch: ["2.9.1", "2.13.0"]  # The lowest series that we claim, and the one that we develop on.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: weights-${{ hashFiles('src/cascade_style/nets/hub.py') }}
      - run: sed -i 's/^torch==.*/torch==${{ matrix.torch }}/' constraints.txt
      - run: make test
