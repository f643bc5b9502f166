"""A member of the large judge: low-rank adapters (Hu et al. 2022), trained on the corpora and then on ratings."""

from collections.abc import Sequence
from random import Random

import torch
from torch import nn
from torch.nn.utils import parametrize

from dialogentail.models.judge.differences import Tensors
from dialogentail.models.judge.folder import Base
from dialogentail.models.judge.member import Member
from dialogentail.train.judge.candidates import with_scores
from dialogentail.train.judge.lessons import Lesson
from dialogentail.train.judge.loop import Schedule, fit, log_agreement, predict

ON_CORPORA = Schedule(epochs=1, batch_size=160, learning_rate=8e-4)
ON_RATINGS = Schedule(epochs=1, batch_size=64, learning_rate=3e-4)

_RANK = 8
_PASSES_OVER_RATINGS = 4
# Halving the logits puts true and random replies about where people put them, at 0.8 and 0.2.
_TEMPERATURE = 2


class LowRank(nn.Module):
    def __init__(self, outputs: int, inputs: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(_RANK, inputs) * inputs**-0.5)
        self.up = nn.Parameter(torch.zeros(outputs, _RANK))

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return torch.addmm(weight, self.up, self.down)


def train_teacher(
    base: Base,
    lessons: Sequence[Lesson],
    rated: Sequence[Lesson],
    held_out: Sequence[Lesson],
    device: torch.device,
    seed: int,
) -> Tensors:
    """Returns the member's differences from `base`. `held_out` is only reported on."""
    torch.manual_seed(seed)
    member = Member(base, outputs=1)
    member.encoder.requires_grad_(False)
    adapters: dict[str, LowRank] = {}
    for name, module in list(member.encoder.named_modules(prefix="encoder")):
        if isinstance(module, nn.Linear):
            adapters[f"{name}.weight"] = adapter = LowRank(module.out_features, module.in_features)
            parametrize.register_parametrization(module, "weight", adapter)

    fit(member, lessons, ON_CORPORA, device, seed)
    for parameter in member.head.parameters():
        parameter.data /= _TEMPERATURE
    log_agreement(f"{base.name}, before any rating", predict(member, held_out, device), held_out)

    if rated:
        # Rehearsing its own scores keeps a few thousand ratings from undoing what the corpora taught.
        rehearsal = Random(seed).sample(lessons, min(len(lessons), _PASSES_OVER_RATINGS * len(rated)))
        rehearsal = with_scores(rehearsal, predict(member, rehearsal, device))
        fit(member, [*rated] * _PASSES_OVER_RATINGS + rehearsal, ON_RATINGS, device, seed)
        log_agreement(f"{base.name}, after the ratings", predict(member, held_out, device), held_out)

    packed = {f"head.{name}.delta": weight for name, weight in member.head.named_parameters()}
    for name, adapter in adapters.items():
        packed |= {f"{name}.down": adapter.down, f"{name}.up": adapter.up}
    return {name: weight.detach().cpu().half() for name, weight in packed.items()}
