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
    ports: # The server has no authentication, so only this machine can reach it.
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - ${MODELS:-../models}:/models:ro
      - ./config:/config:ro
    init: true
    restart: unless-stopped
