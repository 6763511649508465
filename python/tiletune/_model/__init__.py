"""`tiletune.patch`: a transformers model whose passes run on tuned kernels."""
