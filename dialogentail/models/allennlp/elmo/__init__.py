"""ELMo (Peters et al. 2018) in plain torch, with AllenNLP's weight names and numbers."""

from dialogentail.models.allennlp.elmo.embedder import ElmoEmbedder

__all__ = ["ElmoEmbedder"]
