from dialogentail.report.tables import format_latex, format_markdown


def test_latex_keeps_text_as_text():
    rows = [[r"\input{x} 5% a_b & $c$ #~^", 0.5], ["[2pt] <b>\nnext", None]]
    assert format_latex(rows, ["system", "95% CI"]).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"system & 95\% CI \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} 5\% a\_b \& \$c\$ \#\textasciitilde{}\textasciicircum{} & 0.500 \\",
        r"{}[2pt] \textless{}b\textgreater{} next & - \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_markdown_keeps_text_as_text():
    *_, rule, row = format_markdown([["a|b <i> *c* _d_ e_f ![g](h)", 0.5]], ["system", "mean"]).splitlines()
    assert row.startswith(r"| a\|b \<i\> \*c\* \_d\_ e_f ![g\](h) |")
    assert rule.endswith("-:|")


def test_compare_prints_either(cli, score_file):
    path = score_file("s.jsonl", {"my_bot": [0.25, 0.75], "b": [0.5, 0.5]})
    assert r"my\_bot & 0.500 &" in cli("compare", path, "--table", "latex").out
    assert "| my_bot " in cli("compare", path, "--table", "markdown").out
