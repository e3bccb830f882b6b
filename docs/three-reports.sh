#!/usr/bin/env bash
# Checks restock's three promises against whichever AWS account your settings reach.
#
# It deploys a stack of its own, and removes all that it made. It needs restock
# from a release archive, the CDK CLI, the AWS CLI and python3, and an account
# that `cdk bootstrap` has been run in.
#
#   IMAGE      what to mirror (default: grafana/grafana:9.0.5)
#   EXTRA      more top-level lines for restock.yaml
#   REGISTRY   the host to reach ECR at, if it is not the one that ECR reports
set -euo pipefail

image=${IMAGE:-grafana/grafana:9.0.5}
name=check-$(date +%s)
account=$(aws sts get-caller-identity --query Account --output text)
bucket=$name-$account
cd "$(mktemp -d)"

say() { printf '\n== %s\n' "$*"; }
expect() { [ "$2" = "$3" ] || { echo "FAILED: $1 is '$2', not '$3'" >&2; exit 1; }; echo "ok: $1 is $3"; }
absent() { ! "${@:3}" >/dev/null 2>error.txt && grep -qE "$2" error.txt || { echo "FAILED: $1 is still there" >&2; exit 1; }; echo "ok: $1 is gone"; }
versions() { aws lambda list-layer-versions --layer-name "$name" --query 'length(LayerVersions)'; }
await() { for _ in $(seq 150); do "$@" >/dev/null 2>&1 && return; sleep 2; done; echo "FAILED: timed out on: $*" >&2; exit 1; }
points_to() { aws ssm get-parameter --name "/$name/layers/$name" --query Parameter.Value --output text | grep -q ":$1\$"; }
package() { mkdir -p python; echo "VALUE = '$1'" > python/app.py; rm -f package.zip; python3 -m zipfile -c package.zip python; }
upload() { aws s3 cp --quiet package.zip "s3://$bucket/builds/package.zip"; }
clean_up() {
  local code=$?
  [ $code = 0 ] || echo "The stack $name may be left; remove it with: cd $PWD && cdk destroy" >&2
  aws s3 rb --force "s3://$bucket" >/dev/null
  exit $code
}

say "Deploy, with a bucket that exists already"
aws s3 mb "s3://$bucket"
trap clean_up EXIT
aws s3api put-bucket-notification-configuration --bucket "$bucket" --notification-configuration '{"EventBridgeConfiguration":{}}'
restock init
cat > restock.yaml <<YAML
name: $name
${EXTRA:-}
layers:
  onDestroy: delete
  bucket: $bucket
  named:
    $name: {key: builds/package.zip, description: My layer}
mirror:
  registry: ${REGISTRY:-}
  images:
    - {source: "$image", target: $name/app}
YAML
cdk deploy --no-notices --require-approval never

say "1. A layer version only when the ETag changes"
package one; upload; await points_to 1
upload; restock publish "$name"
expect "the number of versions after the same upload" "$(versions)" 1
package two; upload; await points_to 2
expect "the number of versions after a change" "$(versions)" 2
expect "the description" "$(aws lambda get-layer-version --layer-name "$name" --version-number 2 --query Description --output text)" "My layer"

say "2. An image is mirrored with no Docker daemon"
mirrored() { aws ecr describe-images --repository-name "$name/app" --image-ids "imageTag=${image##*:}" --query 'imageDetails[0].imageDigest' --output text | grep sha256; }
await mirrored
upstream=$(restock plan --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["repositories"][0]["tags"][0]["upstream"])')
expect "the mirror's digest" "$(mirrored)" "$upstream"
restock mirror
restock status

say "3. The destroy succeeds the first time, with the repository full"
restock plan --destroy
cdk destroy --no-notices --force
absent "the repository" RepositoryNotFound aws ecr describe-repositories --repository-names "$name/app"
absent "the pointer" ParameterNotFound aws ssm get-parameter --name "/$name/layers/$name"
expect "the number of versions" "$(versions)" 0
expect "the number of work buckets" "$(aws s3api list-buckets --query "length(Buckets[?starts_with(Name, 'restock-$name-')])")" 0
expect "what is in your own bucket" "$(aws s3api list-objects-v2 --bucket "$bucket" --query 'Contents[].Key' --output text)" builds/package.zip
say "All three hold."
