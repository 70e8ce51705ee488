# The server has no authentication, so it is reachable only inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: pgn
spec:
  type: ClusterIP
  selector:
    app: pgn
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
    - name: rest
      port: 8501
      targetPort: rest
