"""The keywords of the public functions, which are also the commands' flags. A class's docstring heads them in the help.

``--help`` imports this, so it imports nothing heavy.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, TypedDict

from dialogentail.jobs.kinds import (
    SEVERAL,
    Count,
    Flag,
    Kind,
    Location,
    Names,
    Number,
    Positive,
    Switch,
    Text,
    Whole,
    items,
    number,
    one_of,
    pairs,
    require,
    text,
    whole,
)
from dialogentail.metrics import DEFAULT_METRICS, EVALUATED_METRICS, METRICS
from dialogentail.metrics.functions import MetricChoice
from dialogentail.models.llm import CONCURRENCY, TIMEOUT_SECONDS
from dialogentail.stats import CORRELATIONS, RESAMPLES, SEED

HOST, PORT, MAX_BODY_MB, MAX_QUEUE = "127.0.0.1", 8000, 4, 256
TOKEN_VARIABLE = "DIALOGENTAIL_SERVE_TOKEN"

Rows = str | os.PathLike[str] | Iterable[Any]
"""A path, an address or a set's name; or in memory, a DataFrame, a Hugging Face ``Dataset``, or a list of records."""


def _metric_choices(value: Any) -> list[MetricChoice]:
    given = [value] if isinstance(value, str | Mapping) or callable(value) else list(value)
    choices = [choice for each in given for choice in (items(each) if isinstance(each, str) else [each])]
    require(choices and value != {})
    return choices


def _column_choices(value: Any) -> dict[str, str]:
    plural = {"reference": "references", "ratings": "rating"}
    chosen = {text(field).lower(): "" if column is None else text(column) for field, column in pairs(value).items()}
    return {plural.get(field, field): column for field, column in chosen.items()}


def _rising_pair(value: Any, **bounds: float) -> tuple[float, float]:
    low, high = (number(each, **bounds) for each in items(value))
    require(low < high)
    return low, high


Metrics = Annotated[MetricChoice | Iterable[MetricChoice] | None, Kind("one or more metrics", _metric_choices)]
"""Names, ``"a,b"``, functions ``(history, response) -> float``, or a mapping from names to such functions."""


def metrics_flag(default: str = ",".join(DEFAULT_METRICS)) -> Flag:
    return Flag("A,B", f"of {', '.join(METRICS)}; or your own module:function (default: {default})")


class LlmKeywords(TypedDict, total=False):
    """llm_judge (it sends the conversations, and any DIALOGENTAIL_LLM_KEY, to the URL)"""

    llm_url: Annotated[Text, Flag("URL", "an OpenAI-compatible endpoint, such as http://localhost:8000/v1")]
    llm_model: Annotated[Text, Flag("NAME", "the model, as the endpoint calls it")]
    llm_prompt: Annotated[Location, Flag("FILE", "your own rubric, in plain words")]
    llm_concurrency: Annotated[Count, Flag("N", f"requests at a time (default: {CONCURRENCY})")]
    llm_timeout: Annotated[Positive, Flag("SECONDS", f"for one request (default: {TIMEOUT_SECONDS:g})")]


class MetricKeywords(LlmKeywords, total=False):
    """setting up the metrics"""

    entailment_model: Annotated[
        Location, Flag("MODEL", "NLI checkpoint (hub name or folder), or a judge's folder", also=("--bert_dir",))
    ]
    label_order: Annotated[Names, Flag("A,B,C", "the checkpoint's labels, if it does not name them")]
    esim_model: Annotated[Location, Flag("ARCHIVE", "AllenNLP ESIM archive, or its unpacked folder")]
    elmo_options: Annotated[Location, Flag("FILE", "ELMo's options.json, for an archive that lacks it")]
    embedding: Annotated[
        Location, Flag("EMBEDDING", "checkpoint, vector file, spaCy pipeline, ELMo folder, or glove, word2vec, elmo")
    ]
    dull_responses: Annotated[Location, Flag("FILE", "patterns of dull replies, one a line, with $1 as the wildcard")]
    coherence_model: Annotated[Location, Flag("DIR", "a judge written by `train judge` or a script in training/")]
    consistency_model: Annotated[Location, Flag("MODEL", "what training/consistency.sh wrote, or an NLI checkpoint")]
    consistency_turns: Annotated[Count, Flag("N", "turns of each speaker that consistency reads")]
    last_turns: Annotated[Whole, Flag("N", "also score against each of the last N turns")]
    max_length: Annotated[Count, Flag("N", "tokens of history and reply that entailment reads")]
    device: Annotated[Text, Flag("DEVICE", "auto (default), cpu, cuda, cuda:N or mps")]
    fast: Annotated[Switch, Flag(help="lower precision: quicker, with slightly different scores")]
    cache: Annotated[Switch, Flag(help="neither read nor write the score cache", on=True)]
    keep_loaded: Switch  # whether the models stay in memory for the next call, as they do by default


class ReplyKeywords(MetricKeywords, total=False):
    """metrics"""

    metrics: Annotated[Metrics, metrics_flag()]


class ReadingKeywords(TypedDict, total=False):
    """input"""

    columns: Annotated[
        Mapping[str, str | None] | None,
        Kind("FIELD=NAME, as in response=answer", _column_choices, "pairs"),
        Flag(
            "FIELD=NAME,...",
            "the file's names for history, response, system, rating, ..., or paths such as output.choices[0].message",
        ),
    ]
    format: Annotated[Text, Flag("NAME", "force a layout, such as turns, pairs or chatgpt (default: told by the keys)")]
    encoding: Annotated[Text, Flag("NAME", "such as cp1251 or gb18030 (default: told by the content)")]
    keep_markup: Annotated[Switch, Flag(help="leave reasoning, tool calls and template tokens in the texts")]
    sheet: Annotated[Text, Flag("NAME", "the sheet of an Excel workbook, if several hold data")]
    assistant_roles: Annotated[
        Names, Flag("A,B", "the speakers to score in a chat log, if they are not called assistant, bot or the like")
    ]
    skip_bad_rows: Annotated[Switch, Flag(help="list and count rows that cannot be read, instead of stopping")]
    generator_types: Annotated[
        Sequence[str] | None,
        SEVERAL,
        Flag("SYSTEM", "a response file's systems, in order (default: THRED HRED Seq2Seq TA-Seq2Seq)"),
    ]


class IntervalKeywords(TypedDict, total=False):
    """intervals"""

    resamples: Annotated[Count, Flag("N", f"of the bootstrap (default: {RESAMPLES})")]
    seed: Annotated[Whole, Flag("N", f"of the bootstrap (default: {SEED})")]


class BenchmarkKeywords(ReadingKeywords, MetricKeywords, IntervalKeywords, total=False):
    """what to measure"""

    metrics: Annotated[Metrics, metrics_flag("the judge of what each set rates")]
    scores: Annotated[
        Rows | None,
        Kind("a path or rows", lambda rows: rows),
        Flag("FILE", "another metric's scores, in rows with a set and an id; higher is better"),
    ]
    score_column: Annotated[
        Names, Flag("A,B", "the columns to judge: of --scores if it has several, or else of the rated file itself")
    ]
    aspect: Annotated[
        Text, Flag("QUALITY", "another quality that the sets rate, such as relevant; in a file, its column")
    ]
    correlation: Annotated[
        Literal["spearman", "pearson", "kendall"] | None,
        one_of(*CORRELATIONS),
        Flag("NAME", "spearman (default), pearson or kendall"),
    ]
    bad_at: Annotated[
        Number,
        Flag(
            "RATING",
            "find the threshold for replies rated this or lower (default, for your files: the scale's lowest third)",
        ),
    ]
    baselines: Annotated[Switch, Flag(help="do not set length and cosine beside a judge", on=True)]
    output: Annotated[Location, Flag("FILE", "write every row with its set, id, texts, rating and scores")]


class EvaluateKeywords(ReadingKeywords, MetricKeywords, IntervalKeywords, total=False):
    """ratings and plots"""

    metrics: Annotated[Metrics, metrics_flag(",".join(EVALUATED_METRICS))]
    human_judgment: Annotated[
        Location, Flag("SOURCE", "ratings to join to the responses: a pickle, CSV or JSON, or a URL")
    ]
    model_labelled: Annotated[Switch, Flag(help="a model gave the ratings: say so wherever they are shown")]
    rating_scale: Annotated[
        tuple[float, float] | None,
        Kind("two numbers, the lower first, such as 1,2.5", _rising_pair),
        Flag("LOW,HIGH", "the lowest and highest possible rating (default: the set's, or a usual one that they span)"),
    ]
    rating_cuts: Annotated[
        tuple[float, float] | None,
        Kind("two numbers on a scale of 0 to 3, the lower first", partial(_rising_pair, least=0, most=3)),
        Flag("A,B", "on a scale of 0 to 3, a rating counts as neutral from A and entailment from B (default: 1,2)"),
    ]
    plots_dir: Annotated[
        Location, Flag("DIR", "for the plots, scores.csv and results.json (default: ./plots)", also=("--plot_dir",))
    ]
    plots: Annotated[
        Names, Flag("KIND,...", "draw only these kinds, such as correlation,agreement,box; or none (default: all)")
    ]
    plot_format: Annotated[
        Literal["pdf", "png", "svg"] | None, one_of("pdf", "png", "svg"), Flag("FORMAT", "pdf (default), png or svg")
    ]
    report: Annotated[Location, Flag("FILE.html", "also write one page with the tables, plots and conversations")]


class ServeKeywords(ReadingKeywords, MetricKeywords, total=False):
    """the server"""

    metrics: Annotated[Metrics, metrics_flag("those of score")]
    host: Annotated[Text, Flag("ADDRESS", f"any but loopback needs a token in {TOKEN_VARIABLE} (default: {HOST})")]
    port: Annotated[
        int | None,
        Kind("a port, from 0 to 65535", partial(whole, least=0, most=65535)),
        Flag("N", f"0 takes a free one (default: {PORT})"),
    ]
    max_body_mb: Annotated[Positive, Flag("MB", f"a larger request gets 413 (default: {MAX_BODY_MB})")]
    max_queue: Annotated[Count, Flag("N", f"requests held at once; one more gets 503 (default: {MAX_QUEUE})")]
