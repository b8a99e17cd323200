"""Experiments on systems too large to list, batched on the sampler's engines."""
