name: platform
architecture: x86_64
layers:
  onDestroy: delete
  bucket: my-artifacts
  prefix: zips
  defaults:
    architectures: [arm64]
    compare: etag
  named:
    reports:
      key: builds/package.zip
      description: Café rendering
      runtimes: [python3.13]
      regions: [us-west-2]
      shareWith: ["011122223333", o-a1b2c3d4e5]
      compare: content
      repair: false
      keep: 10
mirror:
  schedule: cron(0 3 * * ? *)
  lifecyclePolicy: policy.json
  credentials:
    index.docker.io: dockerhub-login
  lists: [images.txt]
  images:
    - grafana/grafana:9.0.5
    - source: localhost:5000/a--b
      tags: ["1.10"]
      semver: ">=3.0"
      newest: 3
      platforms: [linux/amd64]
      signatures: false
