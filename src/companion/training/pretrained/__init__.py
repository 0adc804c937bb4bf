"""Pretrained backbones: their identity, their inputs, and their cached features."""
