# docker compose -f serving/compose.yaml -f serving/compose.gpu.yaml up
services:
  serving:
    image: tensorflow/serving:2.20.0-gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
