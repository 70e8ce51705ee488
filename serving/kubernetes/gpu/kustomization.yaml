# kubectl apply -k serving/kubernetes/gpu
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../cpu
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: pgn
      spec:
        # An old pod stops before its replacement starts, so a rollout needs no spare card.
        strategy:
          rollingUpdate:
            maxSurge: 0
            maxUnavailable: 1
        template:
          spec:
            containers:
              - name: serving
                image: tensorflow/serving:2.19.1-gpu # We know of no GPU image of 2.20.0.
                resources:
                  limits:
                    nvidia.com/gpu: 1
