#!/bin/sh
# Copies one exported version onto the cluster's volume, through a pod that lives only for that.
# usage: upload.sh models/pgn/2
set -eu
folder="${1:?Name a version, such as models/pgn/2}"
version=$(basename "$folder")
test -f "$folder/saved_model.pb" || { echo "$folder is not an exported version." >&2; exit 1; }

kubectl apply -f "$(dirname "$0")/upload-pod.yaml"
trap 'kubectl delete pod pgn-upload --wait=false' EXIT
kubectl wait --for=condition=Ready pod/pgn-upload --timeout=300s

# The server loads any numbered folder at once, whole or not. So the copy gets its number only when it is complete.
kubectl exec pgn-upload -- sh -c 'rm -rf /models/pgn/.upload && mkdir -p /models/pgn'
kubectl cp "$folder" pgn-upload:/models/pgn/.upload
kubectl exec pgn-upload -- chmod -R a+rX /models/pgn/.upload
kubectl exec pgn-upload -- mv -T /models/pgn/.upload "/models/pgn/$version"
