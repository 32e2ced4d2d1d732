version: v2
inputs:
  - directory: ../../protos
plugins:
  - local: protoc-gen-ts_proto
    out: gen
    opt: [outputServices=grpc-js, esModuleInterop=true]
