"""ELMo (Peters et al. 2018) in plain torch, with AllenNLP's weight names and numbers."""

from dialogentail.models.elmo.embedder import ElmoEmbedder

__all__ = ["ElmoEmbedder"]
