# Copy this folder into the one that `helm env HELM_PLUGINS` prints.
apiVersion: v1
type: postrenderer/v1
name: restock
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - {command: restock, args: [rewrite]}
