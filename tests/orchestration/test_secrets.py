import pytest

from scheduler.errors import BadInput

SECRET = "hunter2"
HIDDEN = {"parameters": "p: {type: string, hidden: true}", "given": {"p": SECRET}}


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("get_param: p", "******"),
        ("get_param: [p, 0]", "******"),
        ("digest: [md5, {get_param: p}]", "******"),
        ("str_split: [t, {get_param: p}]", "******"),
        ("str_replace: {template: a-X, params: {X: {get_param: p}}}", "******"),
        ("yaql: {expression: $.data.toUpper(), data: {get_param: p}}", "******"),
        ("map_merge: [{a: {get_param: p}}, {b: open}]", {"a": "******", "b": "open"}),
        ("map_replace: [{a: 1}, {keys: {a: {get_param: p}}}]", "******"),
        ("repeat: {for_each: {X: [{get_param: p}]}, template: {X: a-X}}", [{"******": "******"}]),
    ],
)
def test_masked_through_functions(evaluate, expression, shown):
    assert evaluate(expression, **HIDDEN) == shown


@pytest.mark.parametrize(
    ("name", "declared", "shown"),
    [("db_password", {}, "******"), ("db_password", {"hidden": False}, "x"), ("token_server_flavor", {}, "x")],
)
def test_name_hides_by_default(evaluate, name, declared, shown):
    assert evaluate({"get_param": name}, parameters={name: {"type": "string", "default": "x", **declared}}) == shown


def test_stays_secret_in_a_nested_template_and_in_names(expand, hot):
    hot(
        "child.yaml",
        parameters="word: {type: string}",
        resources="s: {type: 'OS::Nova::Server', properties: {name: {get_param: word}, flavor: {get_param: word}}}",
        outputs="word: {value: {get_param: word}}",
    )
    result = expand(
        resources="""
        g:
          type: OS::Heat::ResourceGroup
          properties:
            resource_def: {type: child.yaml, properties: {word: {list_join: ['', [{get_param: p}, '%index%']]}}}
        """,
        outputs="words: {value: {get_attr: [g, word]}}",
        **HIDDEN,
    )
    assert [(server.name, server.flavor) for server in result.servers] == [("g.0.s", "******")]
    assert result.outputs == {"words": ["******"]}


@pytest.mark.parametrize(
    "resource",
    [
        "{type: 'OS::Nova::Server', properties: {flavor: {get_param: p}}}",
        "{type: 'OS::Nova::ServerGroup', properties: {policies: [{get_param: p}]}}",
        "{type: 'OS::Heat::Value', properties: {value: {get_param: {get_param: p}}}}",
        "{type: 'OS::Heat::Value', properties: {value: {get_param: p}, type: number}}",
        "{type: 'OS::Heat::ResourceGroup', properties: {resource_def: {type: {get_param: p}}}}",
        "{type: 'OS::Nova::Server', properties: {map_replace: [{a: 1}, {keys: {a: {get_param: p}}}]}}",
        "{type: 'OS::Heat::ResourceGroup', properties: {resource_def: {type: 'OS::Heat::None'},"
        " removal_policies: [resource_list: [get_param: p]]}}",
    ],
)
def test_not_quoted_in_errors(expand, twin, resource):
    with pytest.raises(BadInput) as caught:
        expand(resources=f"r: {resource}", on=twin({}, flavor={"name": "hunter22"}), **HIDDEN)
    assert "hunter" not in f"{caught.value} {caught.value!r}"


@pytest.mark.parametrize("zone", [{"get_param": "p"}, {"list_join": [":", ["nova", {"get_param": "p"}]]}])
def test_not_quoted_in_a_refusal(expand, twin, zone):
    server = {"s": {"type": "OS::Nova::Server", "properties": {"flavor": "s", "availability_zone": zone}}}
    (refused,) = expand(resources=server, on=twin({}), **HIDDEN).servers
    assert "******" in refused.reason
    assert SECRET not in refused.reason


def test_a_file_is_named_but_not_shown(evaluate, write):
    write("key.pem", SECRET)
    assert evaluate("list_join: ['', [{get_file: key.pem}]]") == "<the content of key.pem>"
