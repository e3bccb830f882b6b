# Give the service account flux-system/source-controller a role with pull-policy.json, by IRSA.
# A range of versions also needs ecr:ListImages.
# The post-renderer's images come from `restock scan --format kustomize`. They reach only containers, so set the
# chart's own value for any other mention.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: dashboards, namespace: default}
spec:
  interval: 10m
  provider: aws # source-controller logs in with its own IAM role
  url: oci://123456789012.dkr.ecr.us-east-1.amazonaws.com/mirror/charts.example.com/dashboards
  ref: {tag: 1.0.0}
  layerSelector: # the chart, not its provenance
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: dashboards, namespace: default}
spec:
  interval: 10m
  chartRef: {kind: OCIRepository, name: dashboards}
  postRenderers:
    - kustomize:
        # From: restock scan ./chart --format kustomize
        images:
          - name: docker.io/grafana/grafana
            newName: 123456789012.dkr.ecr.us-east-1.amazonaws.com/mirror/docker.io/grafana/grafana
          - name: docker.io/library/busybox
            newName: 123456789012.dkr.ecr.us-east-1.amazonaws.com/mirror/docker.io/library/busybox
