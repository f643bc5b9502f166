"""Really broken replies: a small chat model, sampled with short limits and bad settings, on prompts of our own.

    python benchmarks/weak_model/sample.py > unlabelled.jsonl

`replies.jsonl` is one run of this (5 CPU minutes), model-labelled: `rating` is 1 for a sound reply, 0 for a broken one
and null in doubt, and `faults` lists the reasons that fit. Conversations with an even number may set thresholds; the
odd ones are held out.
"""

import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH = 32
SETTINGS = {
    "careful": {"max_new_tokens": 110, "do_sample": True, "temperature": 0.3},
    "short_limit": {"max_new_tokens": 28, "do_sample": True, "temperature": 0.6},
    "hot": {"max_new_tokens": 56, "do_sample": True, "temperature": 1.5, "top_k": 200},
    "rewards_repeats": {"max_new_tokens": 64, "do_sample": False, "repetition_penalty": 0.8},
    "no_template": {"max_new_tokens": 64, "do_sample": True, "temperature": 0.7},
}


def conversations():
    """A line of `prompts.txt` is a system prompt, which may be empty, and then the turns, all parted by ``|``."""
    for line in Path(__file__).with_name("prompts.txt").read_text(encoding="utf-8").splitlines():
        system_prompt, *turns = (part.strip() for part in line.split("|"))
        history = [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]
        yield {"system_prompt": system_prompt or None, "history": history}


def prompt(conversation, setting, tokenizer):
    system = [{"role": "system", "content": conversation["system_prompt"]}] if conversation["system_prompt"] else []
    if setting != "no_template":
        messages = system + conversation["history"]
        return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    turns = [f"{turn['role'].title()}: {turn['content']}" for turn in conversation["history"]]
    return "\n".join([*(message["content"] for message in system), *turns, "Assistant:"])


def main():
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    numbered = sorted(enumerate(conversations()), key=lambda item: len(str(item[1])))
    for setting, options in SETTINGS.items():
        for start in range(0, len(numbered), BATCH):
            batch = numbered[start : start + BATCH]
            inputs = tokenizer(
                [prompt(chat, setting, tokenizer) for _, chat in batch], padding=True, return_tensors="pt"
            )
            outputs = model.generate(**inputs, **options)[:, inputs["input_ids"].shape[1] :]
            for (number, chat), tokens in zip(batch, outputs, strict=True):
                row = {"id": f"{number}-{setting}", "conversation_id": str(number), "system": setting, **chat}
                row["response"] = tokenizer.decode(tokens, skip_special_tokens=True).strip()
                # Not `finish_reason`, which would tell the judge: most logs leave it out.
                row["met_limit"] = tokenizer.eos_token_id not in tokens
                print(json.dumps(row, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
