# Publishes a layer at each push to main, with no stored AWS key. To set it up:
#
# 1. Store the CLI where the workflow can get it, and replace it when you upgrade:
#      make dist PLATFORMS=linux/amd64
#      gh release create restock-cli dist/restock_linux_amd64.tar.gz --repo OWNER/REPO --latest=false --notes "restock for CI"
#      gh variable set RESTOCK_SHA256 --repo OWNER/REPO --body "$(cut -c1-64 dist/checksums.txt)"
# 2. Add https://token.actions.githubusercontent.com to IAM, with the audience sts.amazonaws.com.
# 3. Create the role restock-publish from publish-trust.json and publish-policy.json, with your account and region.
#    ZIP_BUCKET is the stack's output Bucket, and the work bucket is restock-NAME-ACCOUNT-REGION.
#    `aws cloudformation list-stack-resources` has the names for LAYER_PUBLISHER, IMAGE_MIRROR and STACK_LIFECYCLE.
#    `gh api repos/OWNER/REPO --jq '.owner.id, .id'` has the IDs. A repository from before 15 July 2026 has plain
#    OWNER/REPO, unless it was renamed since or opted in. A job with an environment ends in :environment:NAME.
# 4. Copy this file to .github/workflows/, and put your own build in it.
#
# The role invokes layer-publisher, so it can also roll back, prune or retire any layer. If that is too much, grant only
# the Upload statement and use `aws s3api put-object`; a refused zip then does not fail the job.
# A bucket with your own KMS key also needs kms:GenerateDataKey on it.
name: Publish the fonts layer
on:
  push:
    branches: [main]
    paths: [fonts/**]
permissions:
  contents: read
  id-token: write
# One at a time: a publish fails if another upload overtakes it.
concurrency: publish-fonts
jobs:
  publish:
    runs-on: ubuntu-24.04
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
      - name: Build the zip
        working-directory: fonts
        run: zip -qry ../fonts.zip .
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: arn:aws:iam::123456789012:role/restock-publish
          aws-region: us-east-1
      - id: restock
        name: Publish
        run: restock publish fonts fonts.zip
