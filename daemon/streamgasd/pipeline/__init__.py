"""The running daemon: messages in, a gas for each shard, cluster updates out."""
