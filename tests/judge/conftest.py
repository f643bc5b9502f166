import pytest
import torch

from dialogentail.dialogue import LABELS
from dialogentail.models.judge.differences import differences, save_differences
from dialogentail.models.judge.ensemble import CrossEncoder
from dialogentail.models.judge.folder import Base, JudgeFolder


@pytest.fixture
def tiny_judge(tiny_encoder, tmp_path):
    """The folder of a judge with both heads, at random."""
    base = Base(str(tiny_encoder), layers=2)
    folder = JudgeFolder(tmp_path / "judge", (base,), ("coherence", *LABELS))
    network = CrossEncoder(base, len(folder.outputs))
    network.head.weight.data.normal_(std=0.1, generator=torch.Generator().manual_seed(0))
    folder.write_description()
    save_differences(differences(network, CrossEncoder(base, len(folder.outputs))), folder.weights(0))
    return folder.path
