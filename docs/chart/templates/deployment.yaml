apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboards
spec:
  selector:
    matchLabels: {app: dashboards}
  template:
    metadata:
      labels: {app: dashboards}
    spec:
      initContainers:
        - name: prepare
          image: {{ .Values.registry }}/library/busybox:1.31.1
          command: ["true"]
      containers:
        - name: grafana
          image: {{ .Values.registry }}/grafana/grafana:9.0.5
          env:
            - {name: CACHE, value: "redis:6379"}
