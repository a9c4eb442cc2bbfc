"""Files, the cache, hardware, the model hub, progress and torchrun. Knows nothing of threads."""
