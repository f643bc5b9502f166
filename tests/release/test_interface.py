"""A program written against release 268381e keeps working. Anything may be added; nothing may go."""

from pkgutil import resolve_name

import pytest

import dialogentail
from tests.release import probes
from tests.release.probes import expected

COMMANDS, NAMES, JSON_KEYS = expected("commands"), expected("names"), expected("json_keys")
# For each count of values that an argument took, the counts that accept all the same command lines.
AT_LEAST_AS_WIDE = {0: {0}, 1: {1, "?", "+", "*"}, "?": {"?", "*"}, "+": {"+", "*"}, "*": {"*"}, "A...": {"A..."}}


def accepts_as_much(now, then):
    return (
        now["values"] in AT_LEAST_AS_WIDE[then["values"]]
        and (then["required"] or not now["required"])
        and (now["choices"] is None or (then["choices"] is not None and set(then["choices"]) <= set(now["choices"])))
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_the_arguments_that_it_took(command):
    then, now = COMMANDS[command], probes.command_line(command)

    assert then["flags"].keys() - now["flags"].keys() == set()
    assert [flag for flag, usage in then["flags"].items() if not accepts_as_much(now["flags"][flag], usage)] == []
    assert [flag for flag, usage in now["flags"].items() if usage["required"] and flag not in then["flags"]] == []
    assert all(accepts_as_much(*pair) for pair in zip(now["positionals"], then["positionals"], strict=True))


def positional(parameters):
    return [name for name, parameter in parameters.items() if parameter["kind"].startswith("POSITIONAL")]


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_keeps_its_attributes_and_arguments(name):
    value = resolve_name(name)
    if "attributes" in NAMES[name]:
        assert set(NAMES[name]["attributes"]) - set(probes.attributes(value)) == set()
    if (then := NAMES[name].get("parameters")) is None:
        return
    now = probes.parameters(value)

    assert positional(now)[: len(positional(then))] == positional(then)
    assert then.keys() - now.keys() == set()
    defaults = {key: parameter["default"] for key, parameter in then.items() if "default" in parameter}
    assert {key: now[key].get("default") for key in defaults} == defaults
    added = [now[key] for key in now.keys() - then.keys()]
    assert all("default" in parameter or parameter["kind"].startswith("VAR") for parameter in added)


def test_python_takes_every_option_that_it_took():
    options = expected("options")
    assert dialogentail.score(["Hi"], "Hello there", metrics=["length"], **options).length == 2
    assert list(dialogentail.score_batch([(["Hi"], "Hello there")], metrics="length", **options)["length"]) == [2]


@pytest.mark.parametrize("command", JSON_KEYS, ids=lambda command: command.partition(" -")[0])
def test_a_command_prints_every_json_key_that_it_printed(released_cache, command):
    assert set(JSON_KEYS[command]) - probes.key_paths(probes.run_json(command)) == set()
