# kubectl apply -k serving/kubernetes/cpu
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../config
  - volume.yaml
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
