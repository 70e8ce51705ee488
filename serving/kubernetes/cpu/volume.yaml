# Holds pgn/1, pgn/2, ... Every replica reads it, so it needs a storage class that several nodes can share.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pgn-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 5Gi
