"""Recordings and messages, decoded into scans."""
