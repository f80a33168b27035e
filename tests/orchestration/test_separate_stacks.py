import pytest

from scheduler.errors import BadInput, CannotTell


@pytest.fixture(autouse=True)
def child(hot):
    hot(
        "child.yaml",
        parameters="size: {type: string, default: big}",
        resources="vm: {type: 'OS::Nova::Server', properties: {flavor: {get_param: size}}}",
        outputs="size: {value: {get_param: size}}",
    )


def heat_stack(template="{get_file: child.yaml}", more="parameters: {size: s}"):
    return f"r: {{type: 'OS::Heat::Stack', properties: {{template: {template}, {more}}}}}"


def test_heat_stack(expand, twin):
    outputs = "{all: {value: {get_attr: [r, outputs]}}, one: {value: {get_attr: [r, outputs, size]}}}"
    result = expand(resources=heat_stack(), outputs=outputs, on=twin({}))
    assert [(server.name, server.flavor, bool(server.host)) for server in result.servers] == [("r.vm", "s", True)]
    assert result.outputs == {"all": {"size": "s"}, "one": "s"}


def test_cloudformation_stack(expand):
    result = expand(
        resources="r: {type: 'AWS::CloudFormation::Stack', properties: {TemplateURL: 'https://a.invalid/child.yaml'}}",
        outputs="size: {value: {get_attr: [r, Outputs.size]}}",
    )
    assert (len(result.servers), result.outputs) == (1, {"size": "big"})


def test_another_region_is_planned_but_not_placed(expand, twin):
    resources = heat_stack(more="context: {region_name: far}")
    assert len(expand(resources=resources).servers) == 1
    with pytest.raises(CannotTell, match="region"):
        expand(resources=resources, on=twin({}))


@pytest.mark.parametrize(
    ("template", "error", "cause"),
    [
        ("{get_file: stack.yaml}", BadInput, "includes itself"),
        ("{get_file: key.txt}", BadInput, "key.txt: not a template"),
        ("'heat_template_version: rocky'", CannotTell, "get_file"),
    ],
)
def test_a_template_that_cannot_be_used(expand, write, template, error, cause):
    write("key.txt", "hunter2")
    with pytest.raises(error, match=cause):
        expand(resources=heat_stack(template))
