"""An update sees every change around a secret, and the record does not depend on the secret."""

import pytest

WORD, TEXT = {"get_param": "word"}, {"get_param": "text"}
PARAMETERS = "{word: {type: string, hidden: true}, text: {type: string}}"


def server(**properties):
    return {"type": "OS::Nova::Server", "properties": {"flavor": "s", **properties}}


@pytest.fixture
def check(twin):
    def check(path):
        cloud, records, actions = twin({}), [], []
        for word, text in ("admin", "admin W"), ("other", "admin W"), ("other", "changed W"):
            actions.append(cloud.place(path, stack="it", parameters={"word": word, "text": text}).changes[-1].action)
            records.append(cloud.cloud.stacks.find("it"))
        assert (actions, records[0]) == (["created", "kept", "replaced"], records[1])

    return check


@pytest.mark.parametrize(
    "script",
    [
        {"list_join": [" ", [TEXT, WORD, {"digest": ["md5", WORD]}]]},
        {"str_replace": {"template": TEXT, "params": {"W": WORD}}},
        {"digest": ["md5", {"list_join": [" ", [TEXT, WORD]]}]},
        {"list_join": [" ", {"repeat": {"template": TEXT, "for_each": {"W": {"str_split": [",", WORD]}}}}]},
    ],
)
def test_a_script_that_holds_a_secret(check, hot, script):
    check(hot(parameters=PARAMETERS, resources={"vm": server(user_data=script)}))


@pytest.mark.parametrize("holder", ["template", "group", "stack"])
def test_a_value_that_only_a_nested_template_hides(check, hot, holder):
    hot("child.yaml", parameters=PARAMETERS, resources={"vm": server(user_data={"list_join": [" ", [TEXT, WORD]]})})
    given = {"word": WORD, "text": TEXT}
    kind, properties = {
        "template": ("child.yaml", given),
        "group": ("OS::Heat::ResourceGroup", {"resource_def": {"type": "child.yaml", "properties": given}}),
        "stack": ("OS::Heat::Stack", {"template": {"get_file": "child.yaml"}, "parameters": given}),
    }[holder]
    resources = {"it": {"type": kind, "properties": properties}}
    check(hot(parameters="{word: {type: string}, text: {type: string}}", resources=resources))


def test_an_update_does_not_show_what_a_hidden_flavor_was(twin, hot):
    cloud = twin({}, {}, flavors=[{"name": "roomy", "vcpus": 1, "ram": 1024, "disk": 20}])
    path = hot(parameters="{word: {type: string, hidden: true}}", resources={"vm": server(flavor=WORD)})
    for flavor in "roomy", "s":
        result = cloud.place(path, stack="it", parameters={"word": flavor})
    assert "smaller disk" in result.servers[0].reason
    assert "roomy" not in repr(result)
