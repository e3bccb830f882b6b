registry: docker.io
