"""ESIM (Chen et al. 2017) in plain torch, with AllenNLP's weight names and numbers."""

from dialogentail.models.allennlp.esim.classifier import EsimClassifier

__all__ = ["EsimClassifier"]
