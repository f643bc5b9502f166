import numpy as np

from dialogentail.models.judge import vectors
from dialogentail.models.transformer.encoder import Encoder


def test_recent_passages_are_not_encoded_again_and_only_so_many_are_remembered(tiny_encoder, monkeypatch):
    counts, layer_means = [], Encoder.layer_means

    def counted(self, sequences, layers):
        counts.append(len(sequences))
        return layer_means(self, sequences, layers)

    monkeypatch.setattr(Encoder, "layer_means", counted)
    embed = vectors.remembering(vectors.PassageEncoder(str(tiny_encoder), "cpu"), most=2)
    first = embed(["i like dogs", "do you ?", "yes i do"])
    np.testing.assert_array_equal(embed(["yes i do", "do you ?"]), first[[2, 1]])
    np.testing.assert_allclose(embed(["do you ?", "i like dogs"]), first[[1, 0]], atol=1e-5)
    assert counts == [3, 1]
