"""One pass of ``dialogentail score``: rows stream past the summary and the report on their way out."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from dialogentail.dialogue import Example
from dialogentail.formats.files import StrPath
from dialogentail.formats.score_files import write_records
from dialogentail.formats.score_files.cells import Record
from dialogentail.report.wording import format_count
from dialogentail.scoring.chunks import Scorer, Workers
from dialogentail.scoring.records import MODEL_LABELLED, record_columns, records
from dialogentail.scoring.summary import Gate, Summary

logger = logging.getLogger(__name__)


class ScoreRun:
    """Take the rows once, through `rows` or `write`; the summary, the gates and the report are ready after that."""

    def __init__(
        self,
        examples: Iterable[Example],
        scorer: Scorer,
        workers: Workers | None,
        minimums: Mapping[str, float],
        *,
        report_title: str | None,
        model_labelled: bool,
    ) -> None:
        self.scorer = scorer
        self.summary = Summary(list(scorer.metrics))
        self._scored = scorer.score(examples, workers)
        self._minimums = minimums
        self._model_labelled = model_labelled
        self._page = None
        if report_title is not None:
            from dialogentail.report.score_page import ScorePage

            self._page = ScorePage(f"Scores of {PurePath(report_title).name}", list(scorer.metrics))

    def rows(self) -> Iterator[Record]:
        for example, row in records(self._scored, list(self.scorer.metrics)):
            if self._model_labelled:
                row[MODEL_LABELLED] = True
            self.summary.add(row)
            if self._page:
                self._page.add(example, row)
            yield row
        if cached := self.scorer.rows_from_cache:
            logger.info("%s of %s came from the cache.", f"{cached:,}", format_count(self.summary.rows, "row"))

    def write(self, path: StrPath) -> None:
        write_records(self.rows(), path, columns=record_columns(self.scorer.columns), signatures=self.scorer.signatures)
        logger.info("Wrote %s to %s", format_count(self.summary.rows, "row"), path)

    def gates(self) -> list[Gate]:
        return self.summary.gates(self._minimums)

    def as_json(self) -> Record:
        gates = [vars(gate) | {"passed": gate.passed} for gate in self.gates()]
        return {"format_version": 1, **self.summary.as_json(), "gates": gates, "signatures": self.scorer.signatures}

    def write_report(self, path: StrPath) -> None:
        assert self._page, "a report needs its title from the start"
        self._page.write(path, self.summary, self.gates(), self.scorer.signatures, model_labelled=self._model_labelled)
        logger.info("Wrote the report to %s", path)
