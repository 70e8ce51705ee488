# The map's name carries a hash of these files, so applying a change replaces the pods one by one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: pgn-config
    files: [models.config, batching.config, monitoring.config]
