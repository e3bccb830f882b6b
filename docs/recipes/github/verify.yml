# Lets a pull request bump a chart with no deploy. Deploy mirror.onRequest first. Then set it up as publish.yml says,
# with the role restock-verify, verify-trust.json and verify-policy.json.
#
# Whoever can push a branch can pull from the mirror, and request what onRequest allows. A fork's job gets no token,
# and fails. The policy covers mirror/*: add any repository that has another target or prefix.
name: Mirror the chart's images
on: pull_request
permissions:
  contents: read
  id-token: write
jobs:
  verify:
    runs-on: ubuntu-24.04 # it comes with helm
    steps:
      - uses: actions/checkout@v5
      - id: install
        name: Install restock from this repository's release
        env:
          GH_TOKEN: ${{ github.token }}
          SHA256: ${{ vars.RESTOCK_SHA256 }}
        run: |
          mkdir "$RUNNER_TEMP/restock" && cd "$RUNNER_TEMP/restock"
          gh release download restock-cli --repo "$GITHUB_REPOSITORY" --pattern restock_linux_amd64.tar.gz
          echo "$SHA256  restock_linux_amd64.tar.gz" | sha256sum --check
          tar -xzf restock_linux_amd64.tar.gz restock
          echo "$PWD" >> "$GITHUB_PATH"
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: arn:aws:iam::123456789012:role/restock-verify
          aws-region: us-east-1
      - id: restock
        name: Copy what is missing, and verify
        run: restock verify ./chart --copy --platform linux/amd64
