from collections import Counter

import pytest

from dialogentail.logs.markup import visible_text

CALL = '{"name": "look_up", "arguments": {}}'


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<think>\nThey want the hours.\n</think>\n\nAt nine.", "At nine."),
        ("<think>a stray ` and ``` too</think>at nine", "at nine"),
        ("<think> the user wants the hours </think> At nine.", "At nine."),
        ("<think></think>At nine.", "At nine."),
        ("<thinking>Hours.</thinking> <answer>At nine.</answer>", "At nine."),
        ("They want the hours.\n</think>\n\nAt nine.", "At nine."),
        ("<think>\nThey want the hours, so I will", ""),
        ("<think>One.</think>Let me see.\n<think>Two.</think>\nAt nine.", "Let me see.\nAt nine."),
        ("<think>Tags.</think>Write `<think>` first.", "Write `<think>` first."),
        ("◁think▷Hours.◁/think▷At nine.", "At nine."),
        ("[THINK]Hours.[/THINK]At nine.", "At nine."),
        ("<|channel>thought\nHours.<channel|>At nine.<turn|>", "At nine."),
        ('<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hm\n</details>\nAt nine.', "At nine."),
        ('One moment.\n<details type="tool_calls" name="f">\n</details>\nAt nine.', "One moment.\nAt nine."),
        (f"Let me check:\n<tool_call>\n{CALL}\n</tool_call>", "Let me check:"),
        (f"One moment. <tool_call>{CALL}</tool_call><tool_call>{CALL}</tool_call>", "One moment."),
        (f"[TOOL_CALLS] [{CALL}]", ""),
        ("<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Hi<|return|>", "Hi"),
        (f"<|channel|>commentary to=functions.f <|constrain|>json<|message|>{CALL}<|call|>", ""),
        ("analysisThey want the hours.assistantfinalAt nine.", "At nine."),
        ("At nine.<|im_end|>\n<|endoftext|>", "At nine."),
        ("<|im_start|>assistant\nat nine<|im_end|>", "at nine"),
        ("<|start_header_id|>assistant<|end_header_id|>\n\nAt nine.<|eot_id|>", "At nine."),
        ("At nine.<|im_end|>\n<|im_start|>user\nAnd on Monday?", "At nine."),
        ("<pad> at nine</s><pad><pad>", "at nine"),
        ("At nine. </s>", "At nine."),
        ("Assistant: At nine.", "At nine."),
        ("At nine. \ue200cite\ue202turn0search1\ue201", "At nine."),
        ("__SILENCE__", ""),
    ],
)
def test_markup_is_taken_out_and_counted(text, shown):
    assert visible_text(text, left_out := Counter()) == shown
    assert left_out.total() > 0


@pytest.mark.parametrize(
    "text",
    [
        "The model wraps its reasoning in <think> and </think> tags.",
        "Strip <think>the plan</think> before you show the reply.",
        "It prints <think>a plan</think>",
        "<think> and </think> mark the reasoning.",
        "<think> opens the block, and </think> closes it.",
        "<think>...</think> is where the reasoning goes.",
        "<think> tags hold the reasoning.",
        "<think> is the opening tag.\n\n</think> is the closing one.",
        "Everything before </think> is hidden.",
        "The closing tag is:\n</think>\nPut it last.",
        "It looks like this:\n<think>\nA plan.\n</think>\nThen comes the answer.",
        "Here is an example.\n\n<think>\nA plan.\n</think>\n\nThen comes the answer.",
        "```xml\n<think>\nA plan.\n</think>\n```\nThat is the form.",
        "Like so.\n\n    <think>A plan.</think>\n",
        "`<think>A plan.</think>` comes first.",
        f"Send <tool_call>{CALL}</tool_call> to call it.",
        f"The format is:\n<tool_call>{CALL}</tool_call>",
        f"You would write:\n<tool_call>{CALL}</tool_call>\nThe server then runs it.",
        "<details>\n<summary>More</summary>\nA folded section.\n</details>",
        "Harmony has <|channel|>analysis<|message|> for reasoning.",
        "A turn ends with <|im_end|>",
        "The end token is: </s>",
        "<|im_start|> starts a turn, and <|im_end|> ends it.",
        "<s> is the first token.",
        "<s>$5</s> $3 today.",
        "It was <s>$5</s>",
        "[INST] and [/INST] wrap the user's message.",
        "```\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n```",
        "ConvAI2 writes __SILENCE__ for an empty turn.",
        "Assistant: Hello.\nUser: Hi.",
        "AI: a short history.",
        "analysis of the data shows that 2 < 3.",
        "<answer>42</answer>",
    ],
)
def test_a_reply_that_speaks_of_markup_stays_whole(text):
    assert visible_text(text, left_out := Counter()) == text
    assert not left_out


@pytest.mark.parametrize(
    "prompt",
    [
        "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\na<|im_end|>\n<|im_start|>assistant\nb<|im_end|>\n"
        "<|im_start|>user\nc<|im_end|>\n<|im_start|>assistant\n<think>\n",
        "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\nS<|eot_id|>"
        + "".join(
            f"<|start_header_id|>{role}<|end_header_id|>\n\n{text}<|eot_id|>"
            for role, text in [("user", "a"), ("assistant", "b"), ("ipython", "42"), ("user", "c")]
        ),
        "<bos><|turn>system\nS<turn|>\n<|turn>user\na<turn|>\n<|turn>model\nb<turn|>\n<|turn>user\nc<turn|>\n<|turn>model\n",
        "<s>[INST] <<SYS>>\nS\n<</SYS>>\n\na [/INST] b </s><s>[INST] c [/INST]",
        "<｜begin▁of▁sentence｜>S<｜User｜>a<｜Assistant｜>b<｜end▁of▁sentence｜><｜User｜>c<｜Assistant｜>",
        "<|system|>\nS<|end|>\n<|user|>\na<|end|>\n<|assistant|>\nb<|end|>\n<|user|>\nc<|end|>\n<|assistant|>\n",
        "<|start|>developer<|message|>S<|end|><|start|>user<|message|>a<|end|><|start|>assistant<|channel|>final"
        "<|message|>b<|end|><|start|>user<|message|>c<|end|><|start|>assistant",
        "System: S\n\nHuman: a\n\nAssistant: b\n\nHuman: c\n\nAssistant:",
        "### System: S\n### Human: a### Assistant: b### Human: c### Assistant:",
        "system\nS\nuser\na\nassistant\nb\nuser\nc\nassistant\n",
        ["System: S", "User: a", "Assistant: b", "User: c"],
    ],
)
def test_a_rendered_prompt_is_split_into_its_turns(read, prompt):
    [example] = read([{"prompt": prompt, "completion": "d"}])
    assert [(turn.role, turn.content) for turn in example.history] == [("user", "a"), ("assistant", "b"), ("user", "c")]
    assert example.system_prompt == "S"


@pytest.mark.parametrize(
    "question",
    ["[INST] and [/INST], what are they?", "<s> means what?", "Why is <think>this</think> here?", "<think>a</think>"],
)
def test_what_the_user_typed_stays(read, question):
    chat = [{"role": "user", "content": question}, {"role": "assistant", "content": "b"}]
    assert [example.turns for example in read([{"prompt": question, "response": "b"}, chat])] == [(question,)] * 2


def test_the_notice_counts_and_the_flag_keeps(read, caplog):
    caplog.set_level("INFO", "dialogentail")
    rows = [{"history": ["__SILENCE__"], "response": "<think>Hm.</think>Hi"}] * 2
    assert [(example.turns, example.response) for example in read(rows)] == [((), "Hi")] * 2
    assert "left out 2 placeholders, 2 reasoning blocks" in caplog.text
    [kept, _] = read(rows, keep_markup=True)
    assert (kept.turns, kept.response) == (("__SILENCE__",), "<think>Hm.</think>Hi")
