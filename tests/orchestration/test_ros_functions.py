import pytest

from scheduler.errors import BadInput


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("!Join ['-', [a, 1, null, true]]", "a-1--True"),
        ("!Join ['-', null]", ""),
        ("!Split [',', 'a, b']", ["a", " b"]),
        ("!Split [',', null]", []),
        ("!Replace [{x: 1, y: null}, xyz]", "1z"),
        ("!Replace [{x: 1}, null]", None),
        ("!Sub ['${a}-${!b}-$c-${ALIYUN::StackName}', {a: 1}]", "1-${b}-$c-stack"),
        ("!Sub [!Ref ALIYUN::StackName, {}]", "stack"),
        ("!Select ['-1', [a, b]]", "b"),
        ("!Select ['1:', [a, b, c]]", ["b", "c"]),
        ("!Select ['::-2', [a, b, c]]", ["c", "a"]),
        ("!Select [5, [a]]", ""),
        ("!Select [k, '{\"k\": 1}']", 1),
        ("!Select [null, [a], other]", "other"),
        ("!Select [k, {}, '', no such key]", "<failed: no such key>"),
        ("!GetJsonValue [k, '{\"k\": [1]}']", "[1]"),
        ("!GetJsonValue [x, {k: 1}]", None),
        ("!Calculate ['({0}+19)//20', 0, ['41']]", 3),
        ("!Calculate ['{0}-1', 1, 3]", 2),
        ("!Calculate ['-7//2 + 7%4', 0]", -1),
        ("!Calculate ['10/3', 2]", 3.33),
        ("!ListMerge [[a], null, [[b]]]", ["a", ["b"]]),
        ("!Length abc", 3),
        ("!Length [!Ref ALIYUN::StackId]", 1),
        ("!Base64Encode hi", "aGk="),
        ("!Base64Decode aGk=", "hi"),
        ("!Base64 hi", "hi"),
        ("!Str [1]", "[1]"),
        ("!Contains [[a, b], b]", True),
        ("!Add [1, 2.5]", 3.5),
        ("!Add [[1], [2]]", [1, 2]),
        ("!Add [{a: 1}, {a: 2}]", {"a": 2}),
        ("!Add [1, null]", None),
        ("!SelectMapList [k, [{k: 1}, {j: 2}]]", [1]),
        ("!MergeMap [{a: {x: 1, y: 1}}, {a: {y: 2}}]", {"a": {"x": 1, "y": 2}}),
        ("!MergeMapToList [{a: [1, 2]}, {b: [x]}]", [{"a": 1, "b": "x"}, {"a": 2, "b": "x"}]),
        ("!Min [3, '2']", 2),
        ("!Max [3, null]", None),
        ("!Avg [1, [1, '2', 2]]", 1.7),
        ("!Index [b, [a, b]]", 1),
        ("!Index [c, [a, b]]", None),
        ("!Any [0, '', 1]", True),
        ("!EachMemberIn [[a, c], [a, b]]", False),
        ("!EachMemberIn [[a], []]", False),
        ("!MatchPattern ['a|ab', ab]", True),
        ("!Cidr [10.0.0.0/16, 2, 8]", ["10.0.0.0/24", "10.0.1.0/24"]),
        ('!Indent ["a\\nb", 1]', "a\n  b"),
        ("!MemberListToMap [K, V, [.member.0.K=a, .member.0.V=b]]", {"a": "b"}),
        ("!TransformNamespace [DependsOn, m., [a]]", ["m.a"]),
        ("!Equals ['1', 1]", False),
        ("!Equals [!Ref ALIYUN::NoValue, '']", True),
        ("[a, !If [false, b, !Ref ALIYUN::NoValue]]", ["a"]),
        ("!Or [false, !Not {'Fn::Equals': [1, 2]}]", True),
        ("!GetStackOutput [other, x]", "<an output of another stack (Fn::GetStackOutput)>"),
        ("!Jq [First, '.a[]', '{\"a\": [1, 2]}']", 1),
        ("!Jq [All, '.a[] + 1', {a: [1, 2]}]", [2, 3]),
    ],
)
def test_function(ros_value, expression, expected):
    assert ros_value(expression) == expected


@pytest.mark.parametrize("expression", ["2**8", "abs(1)", "().x", "{0,1}", "1 +", "(1)(2)"])
def test_calculate_knows_only_arithmetic(ros_value, expression):
    with pytest.raises(BadInput, match="holds only numbers"):
        ros_value(f"!Calculate ['{expression}', 0, [1]]")


def test_not_around_a_list_is_false_as_in_ros(ros_value, caplog):
    assert ros_value("!Not [!Equals [1, 2]]") is False
    assert "remove the list" in caplog.text


def test_mappings_conditions_and_locals(ros_value):
    sections = {
        "Parameters": "{Size: {Type: String, Default: big}}",
        "Mappings": "{Sizes: {big: {n: 4}}}",
        "Conditions": "{Big: !Equals [!Ref Size, big], Both: !And [Big, {Condition: Big}]}",
        "Locals": "{N: {Value: !FindInMap [Sizes, !Ref Size, n]}, Twice: {Type: Eval, Value: !Add [!Ref N, !Ref N]}}",
    }
    assert ros_value("!If [Both, !Ref Twice, 0]", **sections) == 8


def test_locals_that_double_meet_the_size_limit(ros_value):
    doubling = {f"L{n + 1}": {"Value": [{"Ref": f"L{n}"}] * 2} for n in range(40)}
    with pytest.raises(BadInput, match="grows past the limit"):
        ros_value("!Ref L40", Locals={"L0": {"Value": "x" * 1000}, **doubling})


def test_a_shell_variable_in_sub_is_a_warning(ros_value, caplog):
    assert ros_value("!Sub 'cd ${HOME}'") == "<failed: unknown parameter or resource 'HOME'>"
    assert "write ${!NAME}" in caplog.text


def test_jq_sees_no_environment(ros_value, monkeypatch):
    monkeypatch.setenv("ANYTHING", "set")
    assert ros_value("!Jq [All, 'env, $ENV', 1]") == [{}, {}]


def test_jq_reads_no_files(ros_value, write):
    folder = write("notes.json", '"private"').parent
    program = f'import "notes" as $notes {{search: "{folder}"}}; $notes'
    assert ros_value(f"!Jq [First, '{program}', 1]") == "<failed: the jq program does not compile>"


def test_jq_is_bounded(ros_value):
    with pytest.raises(BadInput, match="goes past its limit"):
        ros_value("!Jq [All, 'repeat(1)', 1]")


@pytest.mark.parametrize(
    ("declaration", "given", "expected"),
    [
        ("{Type: Number}", "1", 1),
        ("{Type: Boolean}", "On", True),
        ("{Type: Json}", '{"a": 1}', {"a": 1}),
        ("{Type: CommaDelimitedList}", "a, b", ["a", " b"]),
        ("{Type: CommaDelimitedList, Default: 80}", None, ["80"]),
        ("{Type: Number, Default: null, MinValue: 1}", None, None),
        ("{Type: String, Default: '', MinLength: 8}", None, ""),
        ("{Type: String, MinValue: 1, AssociationPropertyMetadata: {X: '${Y}'}}", "a", "a"),
        ("{Type: String, NoEcho: true}", "a", "******"),
        ("{Type: String, AssociationProperty: 'ALIYUN::ECS::Instance::Password'}", "a", "******"),
        ("{Type: 'ALIYUN::OOS::Parameter::Value'}", "a", "<the parameter P, whose value is stored in OOS>"),
    ],
)
def test_parameter(ros_value, declaration, given, expected):
    assert ros_value("!Ref P", {"P": given}, Parameters=f"{{P: {declaration}}}") == expected


@pytest.mark.parametrize(
    ("declaration", "given", "cause"),
    [
        ("{Type: String}", None, "no value for the parameter 'P'"),
        ("{Type: Number, MaxValue: '3'}", 4, "at most 3"),
        ("{Type: String, AllowedPattern: '[a-z]+'}", "a1", "must match"),
        ("{Type: String, AllowedValues: [a], ConstraintDescription: {zh-cn: x, en: only a}}", "b", "only a"),
        ("{Type: Json, AllowedValues: [a]}", ["a", "b"], "allowed values"),
    ],
)
def test_refused_parameter(ros_value, declaration, given, cause):
    with pytest.raises(BadInput, match=rf"stack.yaml:3: Parameters.*{cause}"):
        ros_value("1", {"P": given}, Parameters=f"{{P: {declaration}}}")


def test_rules(ros_value):
    sections = {
        "Parameters": "{Env: {Type: String}, N: {Type: Number, Default: 1}}",
        "Rules": """{R: {RuleCondition: !Equals [!Ref Env, live],
            Assertions: [{Assert: !Contains [[3, 5], !Ref N], AssertDescription: a quorum}]}}""",
    }
    assert ros_value("1", {"Env": "test"}, **sections) == 1
    with pytest.raises(BadInput, match=r"Rules.R.Assertions\[0\]: the parameters break this rule: a quorum"):
        ros_value("1", {"Env": "live"}, **sections)
