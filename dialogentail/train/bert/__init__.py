"""Fine-tunes a transformer on entailment pairs."""
