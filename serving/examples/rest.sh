#!/bin/sh
# Calls the REST port of TensorFlow Serving, or of `pgn-tf serve --rest-port 8501`.
# usage: rest.sh [http://HOST:PORT/v1/models/NAME]
set -eu
url="${1:-http://localhost:8501/v1/models/pgn}:predict"

# The model's own options.
curl --silent --show-error --fail-with-body "$url" --data '{
  "instances": [{"text": "Mira Okafor was hired by Velotrix to run its office in Tartu."}]
}'
echo

# Three summaries. REST needs every option: -1 and "" mean the model's own.
curl --silent --show-error --fail-with-body "$url" --data '{
  "signature_name": "n_best",
  "instances": [{
    "text": "Mira Okafor was hired by Velotrix to run its office in Tartu.",
    "beam_size": 8, "n_best": 3, "min_length": -1, "max_length": -1, "length_penalty": -1.0,
    "coverage_penalty": -1.0, "omission_penalty": -1.0, "no_repeat_ngram": -1, "banned_words": "", "prefix": ""
  }]
}'
echo
