"""The TAC summarization task: topics and their news documents in, summaries and their ROUGE scores out."""

from dialogentail.scorers.tac.pipeline import TAC_SETTINGS, lead, make_config, run
from dialogentail.scorers.tac.topics import Document, Topic, read_topics

__all__ = ["TAC_SETTINGS", "Document", "Topic", "lead", "make_config", "read_topics", "run"]
