# docker compose -f serving/compose.yaml up
name: pgn
services:
  serving:
    image: tensorflow/serving:2.20.0
    entrypoint: [tensorflow_model_server]
    command:
      - --port=8500
      - --rest_api_port=8501
      - --model_config_file=/config/models.config
      - --model_config_file_poll_wait_seconds=5
      - --allow_version_labels_for_unavailable_models
      - --enable_batching
      - --batching_parameters_file=/config/batching.config
      - --monitoring_config_file=/config/monitoring.config
      - --xla_cpu_compilation_enabled # Only an export made with --xla uses it. It turns XLA on for a GPU too.
      # Each call holds a thread while it waits for its batch. The default of 4 for each CPU would never fill one.
      - --grpc_max_threads=256
      - --rest_api_num_threads=256
      # This lets pgn_tf.Client ping while it waits for a long call.
      - --grpc_channel_arguments=grpc.http2.min_ping_interval_without_data_ms=5000
    ports: # The server has no authentication, so only this machine can reach it.
      - 127.0.0.1:${GRPC_PORT:-8500}:8500
      - 127.0.0.1:${REST_PORT:-8501}:8501
    volumes:
      - ${MODELS:-../models}:/models:ro
      - ./config:/config:ro
    init: true
    restart: unless-stopped
