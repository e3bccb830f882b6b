Pulled: registry.example.com/charts/shop:1.2.3
Digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
WARNING: Kubernetes configuration file is group-readable. This is insecure. Location: /home/me/.kube/config
---
# Source: shop/templates/empty.yaml
# Each line that names an image ends with what scan should make of it.
---
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations:
    image: example.com/not/this:1
spec:
  template:
    spec:
      initContainers:
        - {name: wait, image: &busybox busybox} # image docker.io/library/busybox:latest
        - name: again
          image: *busybox
      containers:
        - name: web
          image: "nginx:1.27@sha256:1111111111111111111111111111111111111111111111111111111111111111" # image docker.io/library/nginx:1.27@sha256:1111111111111111111111111111111111111111111111111111111111111111
          args:
            - --reloader=quay.io/x/r:v1 # image quay.io/x/r:v1
            - --sidecar-image
            - envoy:1.30 # image docker.io/library/envoy:1.30
            - --helper=acme/tool:1.2.3 # image docker.io/acme/tool:1.2.3
            - --other=acme/thing:blue # doubtful acme/thing:blue
            - --base-image=quay.io/x/base # doubtful quay.io/x/base
            - --listen=0.0.0.0:8080
            - --cache=redis:6379
            - --image-cache-host=redis:6379
            - --peer=kube-system/dns:5353
            - --taint=node.kubernetes.io/unreachable:NoSchedule
            - --db=postgres://me:secret@db.example.com:5432/shop?image=a/b:1.2.3
            - --mysql=me:secret@tcp(db:3306)/shop
            - --volume=/data/a:ro
            - --at=12:30
          env:
            - {name: RELATED_IMAGE_DB, value: "x/db:2"} # image docker.io/x/db:2
            - name: KAFKA_IMAGES
              value: | # image quay.io/strimzi/kafka:0.40-3.6 image quay.io/strimzi/kafka:0.40-3.7
                3.6=quay.io/strimzi/kafka:0.40-3.6
                3.7=quay.io/strimzi/kafka:0.40-3.7
            - {name: RELATED_IMAGE_OAUTH_SERVER, value: "registry:2"} # image docker.io/library/registry:2
            - {name: IMAGE_URL, value: "x/worker:1.2"} # image docker.io/x/worker:1.2
            - {name: SIDECAR_IMAGE, value: fluentd} # doubtful fluentd
            - {name: IMAGE_REGISTRY_AUTH, value: "robot:S3cret"}
            - {name: IMAGE_ASPECT_RATIO, value: "16:9"}
            - {name: ADMIN, value: "admin:0123456789abcdef0123456789abcdef"}
            - {name: MODEL, value: "meta/llama:3.1.0"} # doubtful meta/llama:3.1.0
            - {name: REDIS, value: "redis:6379"}
            - {name: DB, value: "db.example.com:5432/shop"}
            - {name: LOGO_IMAGE, value: "https://example.com/logo.png"}
            - {name: IMAGE_PULL_POLICY, value: IfNotPresent}
      ephemeralContainers:
        - {name: debug, image: 'localhost:5000/debug:1'} # image localhost:5000/debug:1
        - {name: mesh, image: auto} # doubtful auto
        - {name: unset, image: "$(IMAGE)"} # doubtful $(IMAGE)
      volumes:
        - name: model
          image: {reference: ghcr.io/acme/model:v3} # image ghcr.io/acme/model:v3
---
apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: nightly}
    spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: alpine:3.20}]}}}}} # image docker.io/library/alpine:3.20
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: site}
    data:
      image: logo.png
      template: "run ghcr.io/acme/injected:1.0 please" # doubtful ghcr.io/acme/injected:1.0
  - apiVersion: v1
    kind: Secret
    metadata: {name: login}
    stringData: {image: "me:hunter2"}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: db}
spec:
  imageName: ghcr.io/cloudnative-pg/postgresql:16.4 # image ghcr.io/cloudnative-pg/postgresql:16.4
  backup:
    image: {repository: acme/backup, tag: 1.10} # image docker.io/acme/backup:1.10
  exporter:
    image: {registry: quay.io, repository: acme/exporter, tag: v2} # image quay.io/acme/exporter:v2
  driver: {repository: nvcr.io/nvidia, image: driver, version: "535"} # image nvcr.io/nvidia/driver:535
  dcgm: {repository: nvcr.io/nvidia, image: dcgm, version: "sha256:2222222222222222222222222222222222222222222222222222222222222222"} # image nvcr.io/nvidia/dcgm@sha256:2222222222222222222222222222222222222222222222222222222222222222
  agent:
    image: {repository: quay.io/org, name: app, tag: "1.0"} # doubtful quay.io/org:1.0
  proxyImage: haproxy:3.0 # image docker.io/library/haproxy:3.0
  git: {repository: acme/config, tag: v1} # doubtful acme/config:v1
  machine:
    image: ubuntu-22.04 # doubtful ubuntu-22.04
  theme: {image: "https://example.com/banner.jpg", backgroundImage: img/hero.png}
status:
  image: example.com/running:1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.example.com}
spec:
  versions:
    - schema:
        openAPIV3Schema:
          properties:
            containers: {type: array, default: [{image: "example.com/default:1"}]}
            image: {type: string, default: "example.com/default:1"}
