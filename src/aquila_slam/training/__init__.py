"""What makes the networks. It needs PyTorch, which nothing else does."""
