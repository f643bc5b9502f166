import re
from pathlib import Path

import pytest

from dialogentail.datasets.download import data_dir
from dialogentail.datasets.published import ELMO_OPTIONS, INFERCONVAI
from dialogentail.errors import InputError
from dialogentail.models.allennlp.archive import locate
from dialogentail.models.allennlp.config import parse
from dialogentail.train.esim.config import Experiment, evaluate_config

CONFIGS = Path(__file__).resolve().parents[2] / "training" / "configs"
PAPER = CONFIGS / "esim_elmo.jsonnet"


def experiment(path=PAPER, overrides=""):
    return parse(Experiment, evaluate_config(path, overrides), path)


def test_the_elmo_config_has_the_papers_settings():
    paper = experiment()
    model, trainer = paper.model, paper.trainer
    assert (model.encoder.input_size, model.encoder.hidden_size, model.inference_encoder.hidden_size) == (
        1024,
        300,
        300,
    )
    assert (model.dropout, model.output_feedforward.dropout, model.projection_feedforward.input_dim) == (
        0.5,
        [0.5],
        2400,
    )
    assert (paper.batching.batch_size, trainer.optimizer.arguments, trainer.grad_norm) == (64, {"lr": 4e-4}, 10)
    assert (trainer.num_epochs, trainer.patience, trainer.validation_metric) == (75, 5, "+accuracy")
    assert (trainer.learning_rate_scheduler.factor, trainer.learning_rate_scheduler.patience) == (0.5, 0)


@pytest.mark.parametrize("name", ["esim_elmo", "esim_glove"])
def test_the_written_config_reads_back_the_same(name):
    written = experiment(CONFIGS / f"{name}.jsonnet").as_json()
    assert parse(Experiment, written, "config.json").as_json() == written


def test_published_addresses_lead_to_the_data_folder():
    for name in (ELMO_OPTIONS, INFERCONVAI["train"]):
        (data_dir() / name).parent.mkdir(parents=True)
        (data_dir() / name).write_text("{}")
    paper = experiment()
    old_address = paper.elmo[1].options_file
    new_address = old_address.replace("s3-us-west-2.amazonaws.com/allennlp", "allennlp.s3.amazonaws.com")
    assert locate(old_address) == locate(new_address) == data_dir() / ELMO_OPTIONS
    assert locate(paper.train_data_path) == data_dir() / INFERCONVAI["train"]


def test_both_generations_spell_the_same_experiment(tmp_path):
    (tmp_path / "new.jsonnet").write_text(f"""
        local old = import '{PAPER}';
        old {{
          dataset_reader+: {{tokenizer: {{type: 'spacy'}}}},
          model+: {{
            similarity_function:: null, matrix_attention: {{type: 'dot_product'}},
            initializer: {{regexes: old.model.initializer}},
            text_field_embedder: super.text_field_embedder.token_embedders,
          }},
          iterator:: null, data_loader: {{batch_sampler: {{type: 'bucket', batch_size: 64}}}},
          trainer+: {{num_serialized_models_to_keep:: null, checkpointer: {{keep_most_recent_by_count: 2}}}},
        }}""")
    assert experiment(tmp_path / "new.jsonnet").as_json() == experiment().as_json()


def test_environment_imports_and_overrides(tmp_path, monkeypatch):
    monkeypatch.setenv("WIDTH", "7")
    monkeypatch.setenv("NOT_UTF8", "\udcff")
    (tmp_path / "base.libsonnet").write_text("{a: {b: 1, c: 2}, list: [{x: 1}, {x: 2}]}")
    (tmp_path / "c.jsonnet").write_text(
        "(import 'base.libsonnet') {width: std.parseInt(std.extVar('WIDTH'))}", "utf-16"
    )
    overrides = '{"a": {"b": 5}, "a.d.e": std.extVar("WIDTH"), "list.1.x": null}'
    expected = {"a": {"b": 5, "c": 2, "d": {"e": "7"}}, "list": [{"x": 1}, {"x": None}], "width": 7}
    assert evaluate_config(tmp_path / "c.jsonnet", overrides) == expected


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        ("{\n a: 1,\n b 2}", "", r"c\.jsonnet:3: "),
        ("{\n a: std.extVar('NOT_SET')}", "", r"c\.jsonnet:2: .*NOT_SET.*environment"),
        ("local f(x) = f(x + 1) + 1; {a: f(0)}", "", "stack overflow"),
        ("[]", "", "is not an object"),
        ("{}", "{a:", "--overrides"),
        ("{a: [1]}", '{"a.1": 2}', "no place in a list of 1"),
    ],
)
def test_bad_jsonnet_is_placed(tmp_path, source, overrides, message):
    (tmp_path / "c.jsonnet").write_text(source)
    with pytest.raises(InputError, match=message):
        evaluate_config(tmp_path / "c.jsonnet", overrides)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model.regularizer", "[['.*', {type: 'l2'}]]"),
        ("model.dropuot", "0.1"),
        ("model.dropout", "1.5"),
        ("model.encoder.type", "'gru'"),
        ("model.similarity_function.type", "'cosine'"),
        ("model.text_field_embedder.token_embedders.elmo.do_layer_norm", "true"),
        ("model.text_field_embedder.token_embedders.elmo.type", "'bert-pretrained'"),
        ("model.text_field_embedder.token_embedders.elmo.scalar_mix_parameters", "[0, 0, 1]"),
        ("dataset_reader.tokenizer", "{type: 'whitespace'}"),
        ("dataset_reader.token_indexers.elmo.tokens_to_add", "{}"),
        ("iterator.instances_per_epoch", "10"),
        ("trainer.moving_average", "{}"),
        ("trainer.cuda_device", "[0, 1]"),
        ("trainer.learning_rate_scheduler.type", "'noam'"),
        ("vocabulary.directory_path", "'elsewhere'"),
        ("distributed", "{}"),
    ],
)
def test_a_key_that_would_change_the_model_is_never_ignored(key, value):
    with pytest.raises(InputError, match=re.escape(f"esim_elmo.jsonnet: {key} is ")):
        experiment(overrides=f"{{'{key}': {value}}}")


def test_sizes_that_do_not_fit_are_both_named():
    with pytest.raises(InputError, match=r"projection_feedforward\.input_dim is 2400, but must be 800"):
        experiment(overrides="{'model.encoder.hidden_size': 100}")


def test_numbers_may_come_from_the_environment_as_text(monkeypatch):
    monkeypatch.setenv("ONE", "1")
    keys = ["model.output_logit.num_layers", "trainer.optimizer.lr", "trainer.num_epochs"]
    read = experiment(overrides=f"{{[key]: std.extVar('ONE') for key in {keys}}}")
    assert (read.model.output_logit.hidden_dims, read.trainer.optimizer.arguments) == ([3], {"lr": 1})
    assert read.trainer.num_epochs == 1
