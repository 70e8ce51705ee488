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
        template:
          spec:
            containers:
              - name: serving
                image: tensorflow/serving:2.20.0-gpu
                resources:
                  limits:
                    nvidia.com/gpu: 1
