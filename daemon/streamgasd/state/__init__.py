"""Checkpoints. One rule: a restored model holds exactly the points before its stored offsets."""
