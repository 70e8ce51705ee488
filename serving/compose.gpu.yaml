# docker compose -f serving/compose.yaml -f serving/compose.gpu.yaml up
services:
  serving:
    image: tensorflow/serving:2.19.1-gpu # We know of no GPU image of 2.20.0.
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
