apiVersion: apps/v1
kind: Deployment
metadata:
  name: pgn
spec:
  # autoscaler.yaml sets the number of replicas. One here would reset it at each apply.
  selector:
    matchLabels:
      app: pgn
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: pgn
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /metrics
    spec:
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/arch: amd64
      containers:
        - name: serving
          image: tensorflow/serving:2.20.0
          command: [tensorflow_model_server]
          args:
            - --port=8500
            - --rest_api_port=8501
            - --model_config_file=/config/models.config
            - --allow_version_labels_for_unavailable_models
            - --enable_batching
            - --batching_parameters_file=/config/batching.config
            - --monitoring_config_file=/config/monitoring.config
            # A Service balances connections, not calls. Without this, new replicas would get no old clients.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000
          ports:
            - name: grpc
              containerPort: 8500
            - name: rest
              containerPort: 8501
          # Metadata comes only from a version that is loaded and warm. /v1/models/pgn answers 200 even before that.
          startupProbe:
            httpGet:
              path: /v1/models/pgn/metadata
              port: rest
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet:
              path: /v1/models/pgn/metadata
              port: rest
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket:
              port: grpc
          lifecycle:
            preStop: # time to leave the Service and finish the calls in hand
              exec:
                command: [sleep, "15"]
          resources:
            requests:
              cpu: "2"
              memory: 2Gi
            limits:
              memory: 8Gi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: models
              mountPath: /models
              readOnly: true
            - name: config
              mountPath: /config
      volumes:
        - name: models
          persistentVolumeClaim:
            claimName: pgn-models
        - name: config
          configMap:
            name: pgn-config
