# Mirrors the images of each version of a chart in a range. Set up the role of verify.yml, and add the subject that
# ends in :ref:refs/heads/main to its trust policy. Put your repository, chart and range below, and commit the
# values.yaml that you install with, since values decide the images.
#
# It needs an HTTP repository, since `helm search` cannot list an oci:// one.
name: Mirror the images of a chart's versions
on:
  schedule:
    - cron: '17 */6 * * *'
  workflow_dispatch:
permissions:
  contents: read
  id-token: write
jobs:
  verify:
    runs-on: ubuntu-24.04 # it comes with helm
    steps:
      - uses: actions/checkout@v5 # for values.yaml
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
        name: Copy the images of each version in the range
        env:
          REPOSITORY: https://charts.example.com
          CHART: dashboards
          RANGE: ^1.0.0
        run: |
          set -o pipefail
          helm repo add upstream "$REPOSITORY" --force-update
          versions=$(helm search repo "upstream/$CHART" --versions --version "$RANGE" --max-col-width 200 |
            awk -v chart="upstream/$CHART" '$1 == chart { print $2 }')
          if [ -z "$versions" ]; then
            echo "no version of $CHART is in $RANGE" >&2
            exit 1
          fi
          failed=0
          for version in $versions; do
            echo "$CHART $version"
            helm template "$CHART" "upstream/$CHART" --version "$version" --values values.yaml |
              restock verify --copy - || failed=1
          done
          exit "$failed"
