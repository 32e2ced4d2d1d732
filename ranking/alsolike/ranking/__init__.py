"""Merges neighbour lists into a ranking. Arrays in, arrays out: no Redis and no gRPC."""
