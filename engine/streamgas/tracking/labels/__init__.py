"""What a person reads of a cluster: its `label`, its `samples` and its `top` values."""
