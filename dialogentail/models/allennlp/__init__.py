"""AllenNLP's files, of versions 0.8 to 2.10: configs, vocabularies and archives. Nothing here imports torch."""
