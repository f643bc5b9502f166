import copy

import pytest
import torch
from torch import nn

from dialogentail.models.judge.differences import add_differences
from dialogentail.train.runs import ResumableFolder
from training.lora import add_adapters, as_stored, tune


@pytest.mark.parametrize(
    ("frozen", "autocast"), [(torch.float32, False), (torch.float32, True), (torch.bfloat16, True)]
)
def test_stored_adapters_give_the_base_network_what_was_learned(frozen, autocast):
    torch.manual_seed(0)
    base = nn.Sequential(nn.Sequential(nn.Linear(6, 5), nn.LayerNorm(5)), nn.Linear(5, 2))
    network, inputs = copy.deepcopy(base), torch.randn(3, 4, 6)
    weights = add_adapters(network, "0", rank=2, dtype=frozen)
    trained = {name for name, weight in network.named_parameters() if weight.requires_grad}
    assert trained == {"0.0.down", "0.0.up", "1.weight", "1.bias"}

    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        network(inputs).sum().backward()
    torch.optim.Adam(weights.values(), lr=0.5).step()
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        learned = network(inputs).float()

    assert (learned - base(inputs)).abs().max() > 0.3
    add_differences(base, as_stored(weights))
    torch.testing.assert_close(base(inputs), learned, atol=0.03, rtol=0)


class Folder(ResumableFolder):
    checkpoint_name, resume_flag = "checkpoint.pt", "resuming"


def test_an_interrupted_run_goes_on_to_the_same_weights(tmp_path):
    seen = []

    def tuned(folder, stop_at=None):
        torch.manual_seed(0)
        network, inputs = nn.Sequential(nn.Linear(3, 2)), torch.randn(120, 1, 3)

        def loss(row):
            if row == stop_at:
                raise KeyboardInterrupt
            seen.append(row)
            return (network(inputs[row]) - 1).square().sum()

        return tune([(add_adapters(network, "0", rank=1), 0.01)], range(120), loss, Folder(tmp_path / folder), {})

    whole = tuned("whole")
    with pytest.raises(KeyboardInterrupt):
        tuned("parts", stop_at=110)
    seen.clear()
    torch.testing.assert_close(tuned("parts"), whole, atol=0, rtol=0)
    assert (seen, bool(whole["0.weight.up"].any())) == (list(range(100, 120)), True)
