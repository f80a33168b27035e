import pytest

from scheduler.errors import BadInput

SERVER = "{type: 'OS::Nova::Server', properties: {flavor: s}}"


@pytest.fixture(autouse=True)
def child(hot):
    hot(
        "lib/child.yaml",
        parameters="{size: {type: string, default: s}, tags: {type: comma_delimited_list, default: []}}",
        resources="vm: {type: 'OS::Nova::Server', properties: {flavor: {get_param: size}}}",
        outputs="""
        size: {value: {get_param: size}}
        tags: {value: {get_param: tags}}
        note: {value: {resource_facade: metadata}}
        OS::stack_id: {value: wrapped}
        """,
    )


def servers(result):
    return {server.name: server.flavor for server in result.servers}


def test_properties_go_in_and_outputs_come_out(evaluate):
    values = evaluate(
        "[{get_attr: [c, tags, 1]}, {get_attr: [c, note]}, {get_resource: c}, {get_attr: [c, resource.vm]}]",
        resources="c: {type: lib/child.yaml, properties: {tags: 'a,b'}, metadata: {k: v}}",
    )
    assert values == ["b", {"k": "v"}, "wrapped", "<the id of c.vm>"]


def test_a_property_must_be_a_parameter(expand):
    with pytest.raises(BadInput, match=r"resources.c.properties.sise: .*did you mean 'size'"):
        expand(resources="c: {type: lib/child.yaml, properties: {sise: m}}")


def test_parameter_defaults_reach_nested_templates(expand):
    result = expand(
        resources="{a: {type: lib/child.yaml}, b: {type: lib/child.yaml, properties: {size: own}}}",
        env=["parameter_defaults: {size: shared}"],
    )
    assert servers(result) == {"a.vm": "shared", "b.vm": "own"}


def test_a_url_is_found_by_its_last_part(expand, tmp_path):
    resources = "c: {type: 'https://example.invalid/v1/child.yaml'}"
    assert servers(expand(resources=resources, options={"template_dir": tmp_path / "lib"})) == {"c.vm": "s"}
    with pytest.raises(BadInput, match="nothing is downloaded"):
        expand(resources=resources)


@pytest.mark.parametrize(
    ("registries", "names"),
    [
        (["'My::Server': ../lib/child.yaml"], ["a.vm", "b.vm"]),
        (["base_url: ../lib, 'My::Server': child.yaml"], ["a.vm", "b.vm"]),
        (["'My::*': 'Our::*', 'Our::Server': 'OS::Nova::Server'"], ["a", "b"]),
        (["'My::Server': 'OS::Nova::Server'", "'My::Server': 'OS::Heat::None'"], []),
        (["'My::*': 'OS::Heat::None'", "'My::*': null, 'My::Server': 'OS::Nova::Server'"], ["a", "b"]),
        (["'My::*': 'OS::Nova::*', resources: {a: {'My::Server': 'OS::Heat::None', hooks: pre-create}}"], ["b"]),
        (["'My::Server': ../lib/child.yaml, resources: {a: {vm: {'OS::Nova::Server': 'OS::Heat::None'}}}"], ["b.vm"]),
        (["'My::*': 'OS::Nova::*', 'OS::Nova::Server': ../lib/child.yaml"], ["a.vm", "b.vm"]),
    ],
)
def test_resource_registry(expand, registries, names):
    result = expand(
        resources="{a: {type: 'My::Server'}, b: {type: 'My::Server'}}",
        env=[f"resource_registry: {{{entries}}}" for entries in registries],
        options={"default_flavor": "s"},
    )
    assert list(servers(result)) == names


def test_aliases_in_a_circle(expand):
    with pytest.raises(BadInput, match="in a circle"):
        expand(resources="a: {type: 'A::A'}", env=["resource_registry: {'A::A': 'B::B', 'B::B': 'A::A'}"])


def test_resource_group(expand):
    result = expand(
        resources="""
        g:
          type: OS::Heat::ResourceGroup
          properties:
            count: '2'
            index_var: NN
            removal_policies: [{resource_list: [1]}]
            resource_def: {type: lib/child.yaml, properties: {size: s-NN}}
        """,
        outputs="""
        list: {value: {get_attr: [g, size]}}
        map: {value: {get_attr: [g, attributes, size]}}
        one: {value: {get_attr: [g, resource.2.size]}}
        refs: {value: {get_attr: [g, refs]}}
        """,
    )
    assert servers(result) == {"g.0.vm": "s-0", "g.2.vm": "s-2"}
    assert result.resources == {"OS::Heat::ResourceGroup": 1, "lib/child.yaml": 2, "OS::Nova::Server": 2}
    assert result.outputs == {
        "list": ["s-0", "s-2"],
        "map": {"0": "s-0", "2": "s-2"},
        "one": "s-2",
        "refs": ["wrapped", "wrapped"],
    }


def test_resource_chain(expand):
    result = expand(
        resources="""
        c:
          type: OS::Heat::ResourceChain
          properties: {resources: [lib/child.yaml, 'OS::Heat::None', lib/child.yaml], resource_properties: {size: m}}
        """
    )
    assert servers(result) == {"c.0.vm": "m", "c.2.vm": "m"}


@pytest.mark.parametrize(
    ("kind", "properties", "count"),
    [
        ("OS::Heat::AutoScalingGroup", f"min_size: 2, max_size: 5, resource: {SERVER}", 2),
        ("OS::Heat::AutoScalingGroup", f"min_size: 2, max_size: 5, desired_capacity: 3, resource: {SERVER}", 3),
        ("OS::Heat::InstanceGroup", "Size: 2, LaunchConfigurationName: {get_resource: launch}", 2),
        ("AWS::AutoScaling::AutoScalingGroup", "MinSize: 1, MaxSize: 2, LaunchConfigurationName: {Ref: launch}", 1),
    ],
)
def test_scaling_groups_start_at_their_initial_size(expand, kind, properties, count):
    result = expand(
        version="2013-05-23",
        resources=f"""
        g: {{type: '{kind}', properties: {{{properties}}}}}
        launch: {{type: 'AWS::AutoScaling::LaunchConfiguration', properties: {{InstanceType: s}}}}
        """,
    )
    assert servers(result) == {f"g.{index}": "s" for index in range(count)}


def test_desired_capacity_must_be_within_bounds(expand):
    properties = f"{{min_size: 1, max_size: 2, desired_capacity: 3, resource: {SERVER}}}"
    with pytest.raises(BadInput, match="desired_capacity must be from min_size to max_size"):
        expand(resources=f"g: {{type: 'OS::Heat::AutoScalingGroup', properties: {properties}}}")
