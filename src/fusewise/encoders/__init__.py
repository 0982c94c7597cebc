"""Pretrained encoders: their records, the hub, the cache, Ray and faster layers."""
