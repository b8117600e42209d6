"""Streams from Kafka, and streams with state."""
