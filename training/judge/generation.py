"""Text from a small language model, so that the judges meet machine-written replies and assistants' answers."""

from collections.abc import Sequence

import torch
from torch.nn.attention import sdpa_kernel
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer

from dialogentail.dialogue import Dialogue
from dialogentail.models.device import ATTENTION_KERNELS
from dialogentail.models.transformer.checkpoint import Checkpoint
from dialogentail.models.transformer.loading import loading_quietly
from dialogentail.text import normalize, sentences
from dialogentail.train.batches import longest_first_batches

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

_USER, _ASSISTANT, _END = "<|im_start|>user\n", "<|im_start|>assistant\n", "<|im_end|>\n"
_OPENINGS = (
    "How do I", "How can I", "What is", "What are", "What should I", "Why do", "Why is", "Can you", "Could you",
    "Is it", "Where can I", "When", "Who", "Which", "I need", "I want to", "I'm trying to", "I feel", "My", "Please",
    "Hi, I", "Tell me", "Do you",
)  # fmt: skip
# Without the penalty, so small a model often just copies the last turn.
_SAMPLING = {"do_sample": True, "temperature": 0.8, "top_k": 40, "repetition_penalty": 1.15}


class Writer:
    def __init__(self, device: torch.device, seed: int) -> None:
        torch.manual_seed(seed)
        on_gpu = device.type == "cuda"
        self._batch_size = 2048 if on_gpu else 32
        with loading_quietly(Checkpoint(MODEL, REVISION)):
            self._tokenizer = AutoTokenizer.from_pretrained(MODEL, revision=REVISION, padding_side="left")
            self._model = AutoModelForCausalLM.from_pretrained(
                MODEL, revision=REVISION, dtype=torch.bfloat16 if on_gpu else torch.float32, device_map=device
            )

    def chat_replies(self, histories: Sequence[Sequence[str]]) -> list[str]:
        """The next line of each transcript: often on topic, sometimes sensible."""
        prompts = []
        for history in histories:
            lines = [f"{'AB'[place % 2]}: {turn}".strip() for place, turn in enumerate([*history[-3:], ""])]
            prompts.append("A conversation between two people.\n" + "\n".join(lines))
        return [_whole_sentences(text.strip().partition("\n")[0], 2) for text in self._continue(prompts, 28)]

    def assistant_dialogues(self, count: int) -> list[Dialogue]:
        """Questions and answers. A chat model given an open user turn writes the user's part too."""
        openings = [_OPENINGS[index % len(_OPENINGS)] for index in range(count)]
        endings = self._continue([_USER + opening for opening in openings], 28)
        questions = {_whole_sentences(opening + ending, 2) for opening, ending in zip(openings, endings, strict=True)}
        asked = sorted(questions - {""})
        answers = self._continue([_USER + question + _END + _ASSISTANT for question in asked], 64)
        turns = [(question, _whole_sentences(answer, 4)) for question, answer in zip(asked, answers, strict=True)]
        return [Dialogue(pair) for pair in turns if all(pair)]

    @sdpa_kernel(ATTENTION_KERNELS)
    def _continue(self, prompts: Sequence[str], tokens: int) -> list[str]:
        texts = [""] * len(prompts)
        batches = longest_first_batches([len(prompt) for prompt in prompts], self._batch_size)
        for batch in tqdm(batches, desc="writing", leave=False, disable=None):
            inputs = self._tokenizer([prompts[index] for index in batch], padding=True, return_tensors="pt")
            outputs = self._model.generate(**inputs.to(self._model.device), max_new_tokens=tokens, **_SAMPLING)
            written = self._tokenizer.batch_decode(outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
            for index, text in zip(batch, written, strict=True):
                texts[index] = text
        return texts


def _whole_sentences(text: str, most: int) -> str:
    """Drop what the token limit cut off."""
    return normalize(" ".join(sentence for sentence in sentences(text)[:most] if sentence[-1] in ".!?"))
