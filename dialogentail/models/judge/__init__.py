"""Our own coherence judges: hub encoders plus the differences that we trained."""
