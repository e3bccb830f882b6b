# Apply argocd-login.yaml too, and give its service account a role with pull-policy.json, by IRSA.
# A range of versions also needs ecr:ListImages.
# The chart's own values rename its images. If they miss one, commit the output of `helm template | restock rewrite`.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: dashboards, namespace: argocd}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: default}
  source:
    # No oci:// here, and the same text as the login's url.
    repoURL: 123456789012.dkr.ecr.us-east-1.amazonaws.com/mirror/charts.example.com
    chart: dashboards
    targetRevision: 1.0.0
    helm:
      valuesObject:
        registry: 123456789012.dkr.ecr.us-east-1.amazonaws.com/mirror/docker.io
