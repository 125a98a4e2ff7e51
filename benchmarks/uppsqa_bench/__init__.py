"""Latency, throughput and memory on your own hardware."""
