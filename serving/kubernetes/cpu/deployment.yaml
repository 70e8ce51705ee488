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
            - --xla_cpu_compilation_enabled # Only an export made with --xla uses it. It turns XLA on for a GPU too.
            # Each call holds a thread while it waits for its batch. The default of 4 for each CPU would never fill one.
            - --grpc_max_threads=256
            - --rest_api_num_threads=256
            # A Service balances connections, not calls, so clients must reconnect for new replicas to get any.
            # The second setting lets pgn_tf.Client ping while it waits for a long call.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000,grpc.http2.min_ping_interval_without_data_ms=5000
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
          # After the start, probes only connect. An HTTP probe would wait behind the calls of a busy server, and
          # taking that server away would overload the others.
          readinessProbe:
            tcpSocket:
              port: grpc
          livenessProbe:
            tcpSocket:
              port: grpc
          lifecycle:
            preStop: # This gives the pod time to leave the Service and finish its calls.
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
