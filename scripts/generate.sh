#!/bin/sh
# Writes the Python code for the contract into the folder given, by default beside the contract.
set -eu
out=${1:-protos}
python -m grpc_tools.protoc --proto_path=protos \
    --python_out="$out" --grpc_python_out="$out" --mypy_out=quiet:"$out" --mypy_grpc_out=quiet:"$out" \
    protos/alsolike/v1/recommender.proto
