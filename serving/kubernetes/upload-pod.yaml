# The pod that upload.sh copies through. The serving pods mount the volume read-only.
apiVersion: v1
kind: Pod
metadata:
  name: pgn-upload
spec:
  automountServiceAccountToken: false
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: upload
      image: debian:13-slim
      command: [sleep, "3600"]
      volumeMounts:
        - name: models
          mountPath: /models
  volumes:
    - name: models
      persistentVolumeClaim:
        claimName: pgn-models
