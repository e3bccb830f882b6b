#!/usr/bin/env bash
# Checks restock in whichever AWS account your settings reach, and ends with a
# table of what passed. It exits 1 if anything failed.
#
#   check-account.sh [--registries]
#
# It deploys a stack of its own, and removes all that it made. It needs restock
# from a release archive, the CDK CLI, the AWS CLI and python3, and an account
# that `cdk bootstrap` has been run in. With --registries it also mirrors one
# signed image each from Docker Hub, GHCR, Quay and registry.k8s.io. Those come
# from published examples of `cosign verify`, and may since have been removed.
# Each must arrive with upstream's digest and its .sig tag, which is not verified.
#
#   IMAGE      what to mirror (default: grafana/grafana:9.0.5)
#   SIGNED     other images for --registries, apart by spaces, each with a tag
#              and a cosign signature in a .sig tag
#   EXTRA      more top-level lines for restock.yaml
#   REGISTRY   the host to reach ECR at, if it is not the one that ECR reports
set -euo pipefail

image=${IMAGE:-grafana/grafana:9.0.5}
case "$*" in
  "") signed= ;;
  --registries) signed=${SIGNED:-
    docker.io/aquasec/tracee:v0.18.1
    ghcr.io/fluxcd/source-controller:v1.4.1
    quay.io/cilium/cilium:v1.13.0
    registry.k8s.io/kube-apiserver-amd64:v1.29.0} ;;
  *) echo "usage: $0 [--registries]" >&2; exit 2 ;;
esac

docs=$(cd "$(dirname "$0")" && pwd)
name=check-$(date +%s)
account=$(aws sts get-caller-identity --query Account --output text)
bucket=$name-$account
cd "$(mktemp -d)"

fail() { echo "FAILED: $*" >&2; exit 1; }
row() { printf '%-8s %s\n' "$1" "$2" >> results.txt; }
passed() { grep -q "^passed  *$1" results.txt; }

# check TITLE COMMAND... adds a row to the table. The command ends at its first
# error, and the script goes on, so that the stack is still destroyed.
check() {
  printf '\n== %s\n' "$1"
  set +e # rather than an `if`, inside which bash ignores `set -e`
  (set -e; "${@:2}")
  local code=$?
  set -e
  if [ $code = 0 ]; then row passed "$1"; else row FAILED "$1"; fi
}

expect() {
  [ "$2" = "$3" ] || fail "$1 is '$2', not '$3'"
  echo "ok: $1 is $3"
}

# absent WHAT ERROR COMMAND... wants the command to fail with that error.
absent() {
  if "${@:3}" >/dev/null 2>error.txt; then fail "$1 is still there"; fi
  grep -q "$2" error.txt || fail "looking for $1: $(cat error.txt)"
  echo "ok: $1 is gone"
}

# await PAUSE COMMAND... repeats the command for up to five minutes.
await() {
  local deadline=$((SECONDS + 300))
  until "${@:2}" >/dev/null 2>&1; do
    [ $SECONDS -lt $deadline ] || fail "timed out on: ${*:2}"
    sleep "$1"
  done
}

# json EXPRESSION prints part of the document on standard input, which it calls doc.
json() { python3 -c "import json, sys; doc = json.load(sys.stdin); print($1)"; }

versions() { aws lambda list-layer-versions --layer-name "$name" --query 'length(LayerVersions)'; }
pointer() { aws ssm get-parameter --name "/$name/layers/$name" --query Parameter.Value --output text; }
points_to() { pointer | grep ":$1\$"; }
upload() { aws s3 cp --quiet package.zip "s3://$bucket/builds/package.zip"; }

package() {
  mkdir -p python
  echo "VALUE = '$1'" > python/app.py
  rm -f package.zip
  python3 -m zipfile -c package.zip python
}

# in_ecr REPOSITORY TAG prints the tag's digest.
in_ecr() {
  aws ecr describe-images --repository-name "$1" --image-ids "imageTag=$2" \
    --query 'imageDetails[0].imageDigest' --output text | grep sha256
}

# upstream REPOSITORY prints upstream's digest, even if the plan fails for another repository.
upstream() {
  { restock plan --json || true; } |
    json "next(r for r in doc['repositories'] if r['repository'] == '$1')['tags'][0]['upstream']"
}

# target_of IMAGE prints the repository for one of the signed images.
target_of() { echo "$name/signed-$(echo "$1" | cksum | cut -d' ' -f1)"; }

deploy() {
  aws s3api put-bucket-notification-configuration --bucket "$bucket" \
    --notification-configuration '{"EventBridgeConfiguration":{}}'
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
  for source in $signed; do
    echo "    - {source: \"$source\", target: $(target_of "$source")}" >> restock.yaml
  done
  cdk deploy --no-notices --require-approval never
}

publish_layer() {
  package one
  upload
  await 2 points_to 1
  upload
  restock publish "$name"
  expect "the number of versions after the same upload" "$(versions)" 1
  package two
  upload
  await 2 points_to 2
  expect "the number of versions after a change" "$(versions)" 2
  expect "the description" "$(aws lambda get-layer-version --layer-name "$name" --version-number 2 \
    --query Description --output text)" "My layer"
}

mirror_image() {
  await 2 in_ecr "$name/app" "${image##*:}"
  digest=$(in_ecr "$name/app" "${image##*:}")
  expect "the mirror's digest" "$digest" "$(upstream "$name/app")"
  restock mirror "$name/app"
}

mirror_signed() {
  repository=$(target_of "$1")
  restock mirror "$repository"
  digest=$(in_ecr "$repository" "${1##*:}")
  expect "the mirror's digest" "$digest" "$(upstream "$repository")"
  signature=$(in_ecr "$repository" "${digest/:/-}.sig") || fail "the mirror has no signature of $1"
  echo "ok: its signature is $signature"
}

# The copy runs on this machine, where it can be stopped in the middle of a layer.
resume_upload() {
  repository=$name-resumed
  size=$((48 << 20))
  uri=$(aws ecr create-repository --repository-name "$repository" --query repository.repositoryUri --output text)
  trap 'kill $(jobs -p) || true; aws ecr delete-repository --force --repository-name "$repository" >/dev/null' EXIT
  python3 "$docs/slow-registry.py" $size > source.txt &
  await 0.2 test -s source.txt
  read -r source digest < source.txt
  echo "mirror: {images: [{source: \"$source\", target: $repository}]}" > resume.yaml
  copy=(restock mirror --config resume.yaml --to "${REGISTRY:-${uri%%/*}}" --state state --json)

  "${copy[@]}" > stopped.json &
  copier=$!
  until grep -rqs '"offset"' state; do
    kill -0 $copier 2>/dev/null || fail "the copy ended before it saved a position: $(cat stopped.json)"
    sleep 0.2
  done
  kill $copier
  if wait $copier; then fail "the copy finished before it could be stopped"; fi

  "${copy[@]}" > resumed.json || fail "the second run: $(cat resumed.json)"
  fetched=$(json "doc['summary']['fetchedBytes']" < resumed.json)
  [ "$fetched" -gt 0 ] || fail "the first run left nothing to resume"
  [ "$fetched" -lt $size ] || fail "the upload started again: $fetched bytes were fetched"
  echo "ok: the second run fetched only $fetched of $size bytes"
  expect "the resumed image's digest" "$(in_ecr "$repository" "${source##*:}")" "$digest"
}

destroy() {
  restock plan --destroy
  cdk destroy --no-notices --force
  absent "the repository" RepositoryNotFound aws ecr describe-repositories --repository-names "$name/app"
  for source in $signed; do
    absent "the repository of $source" RepositoryNotFound \
      aws ecr describe-repositories --repository-names "$(target_of "$source")"
  done
  absent "the pointer" ParameterNotFound pointer
  expect "the number of versions" "$(versions)" 0
  expect "the number of work buckets" \
    "$(aws s3api list-buckets --query "length(Buckets[?starts_with(Name, 'restock-$name-')])")" 0
  expect "what is in your own bucket" \
    "$(aws s3api list-objects-v2 --bucket "$bucket" --query 'Contents[].Key' --output text)" builds/package.zip
}

finish() {
  local code=$?
  aws s3 rb --force "s3://$bucket" >/dev/null || row FAILED "Remove the bucket $bucket"
  passed 3. || echo "The stack $name may be left; remove it with: cd $PWD && cdk destroy" >&2
  if passed 1. && passed 2. && passed 3.; then printf '\nAll three hold.\n'; fi
  printf '\n== Results\n'
  cat results.txt
  if grep -q ^FAILED results.txt; then exit 1; fi
  exit $code
}

touch results.txt
aws s3 mb "s3://$bucket"
trap finish EXIT

check "Deploy, with a bucket that exists already" deploy
passed Deploy || exit 1
check "1. A layer version only when the ETag changes" publish_layer
check "2. An image is mirrored with no Docker daemon" mirror_image
for source in $signed; do
  check "$source comes with its signature" mirror_signed "$source"
done
[ -n "$signed" ] || row "not run" "Signed images from public registries, which need --registries"
check "Nothing in status needs a person" restock status
check "A stopped upload goes on where it was" resume_upload
check "3. The destroy succeeds the first time, with the repository full" destroy
