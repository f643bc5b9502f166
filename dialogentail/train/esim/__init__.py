"""Training ESIM from an AllenNLP config."""
