"""Detections and truth in, records out."""
