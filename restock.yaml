# yaml-language-server: $schema=docs/restock.schema.json
# A deployment for trying restock out. docs/configuration.md lists every key.
name: restock

# By default a destroy keeps the layers, and each repository that upstream could
# not fill again. See docs/deploy.md#destroy.
mirror:
  images:
    # - grafana/grafana:9.0.5
