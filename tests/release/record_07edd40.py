"""Writes ``recorded/07edd40``: score files and a cache by the real models of that release. Run it against that one:

git worktree add ../release 07edd40
PYTHONPATH=../release python tests/release/record_07edd40.py
"""

import json
import os

from probes import RECORDED, run

METRICS = "--metrics coherence,consistency,coherence_v1,bleu"
CALL = {"id": "1", "type": "function", "function": {"name": "find_order", "arguments": "{}"}}
CHATS = [
    [
        ("system", "You help the customers of a bicycle shop."),
        ("user", "Where is my new saddle?"),
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": '{"status": "shipped", "price": 41.5}'},
        ("assistant", "Your saddle has shipped, and you paid $87.25 for it."),
        ("user", "Can I still change its colour?"),
        ("assistant", "Once it has shipped the colour cannot be changed, but you can exchange it."),
    ],
    [
        ("user", "Do you have any pets?"),
        ("assistant", "Yes, I have two ferrets."),
        ("user", "What are their names?"),
        ("assistant", "I have never had any pets."),
    ],
    [("user", "When do you open?"), ("assistant", "We open at quarter past nine. " * 6), ("user", "Thanks!")],
    [
        ("user", "Do you mend punctures?"),
        {"role": "assistant", "content": "Yes, we mend punctures while you wait.", "finish_reason": "length"},
    ],
]


def main():
    os.environ |= {"DIALOGENTAIL_CACHE": "cache", "DIALOGENTAIL_DATA_OFFLINE": "1"}
    (folder := RECORDED / "07edd40").mkdir()
    os.chdir(folder)
    with (folder / "log.jsonl").open("w") as log:
        for number, chat in enumerate(CHATS):
            messages = [turn if isinstance(turn, dict) else {"role": turn[0], "content": turn[1]} for turn in chat]
            print(json.dumps({"id": number, "messages": messages, "reference": "Yes, we can."}), file=log)
    run(f"dialogentail score log.jsonl {METRICS} --output scores.csv")
    run(f"dialogentail score log.jsonl {METRICS} --history_turns 1 --output shortened.csv")


if __name__ == "__main__":
    main()
