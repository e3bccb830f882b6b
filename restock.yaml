# yaml-language-server: $schema=docs/restock.schema.json
# A deployment for trying restock out. docs/configuration.md lists every key.
name: restock

layers:
  # So that `make destroy` leaves nothing behind. The default is retain, which is
  # what production wants: other stacks use the layers.
  onDestroy: delete

mirror:
  onDestroy: delete
  images:
    # - grafana/grafana:9.0.5
