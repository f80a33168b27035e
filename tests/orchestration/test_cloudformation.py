import pytest

from scheduler import plan
from scheduler.errors import BadInput

TEMPLATE = """
AWSTemplateFormatVersion: '2010-09-09'
Parameters:
  Stage: {Type: String, Default: test, AllowedValues: [test, live]}
  Size: {Type: Number, Default: '2', MinValue: 1}
  Word: {Type: String, Default: hunter2, NoEcho: 'true'}
Mappings:
  Stages: {test: {Flavor: small}, live: {Flavor: large}}
Conditions:
  Live: {'Fn::Not': [{'Fn::Equals': [{Ref: Stage}, test]}]}
Resources:
  Spare:
    Type: AWS::EC2::Instance
    Condition: Live
    DependsOn: Group
    Properties: {InstanceType: {'Fn::If': [Live, spare, none]}}
  Launch:
    Type: AWS::AutoScaling::LaunchConfiguration
    Properties: {InstanceType: {'Fn::FindInMap': [Stages, {Ref: Stage}, Flavor]}}
  Group:
    Type: OS::Heat::InstanceGroup
    Properties: {Size: {Ref: Size}, LaunchConfigurationName: {Ref: Launch}}
Outputs:
  Name: {Value: {'Fn::Join': ['-', [{Ref: 'AWS::StackName'}, {Ref: Stage}]]}}
  Word: {Value: {Ref: Word}}
  Address: {Value: {'Fn::GetAtt': [Spare, PublicIp]}, Condition: Live}
"""


def test_as_the_top_template(write):
    result = plan(write("top.template", TEMPLATE))
    assert [server.flavor for server in result.servers] == ["small", "small"]
    assert result.outputs == {"Name": "stack-test", "Word": "******", "Address": None}


def test_nested_in_hot(expand, write):
    write("child.template", TEMPLATE)
    result = expand(resources="r: {type: child.template, properties: {Stage: live, Size: 1}}")
    assert [server.flavor for server in result.servers] == ["large", "spare"]


@pytest.mark.parametrize(("given", "cause"), [({"Stage": "x"}, "one of test, live"), ({"Size": 0}, "at least 1")])
def test_constraints(write, given, cause):
    with pytest.raises(BadInput, match=cause):
        plan(write("top.template", TEMPLATE), parameters=given)
