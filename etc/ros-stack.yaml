# Web servers on different hosts, each with a public address, and a scaling group of workers.
ROSTemplateFormatVersion: '2015-09-01'

Parameters:
  WebCount: {Type: Number, Default: 3, MinValue: 1, MaxValue: 20}
  InstanceType: {Type: String, Default: m1.small}
  ZoneId: {Type: String, Default: az1}

Resources:
  Network:
    Type: ALIYUN::ECS::VPC
    Properties: {CidrBlock: 10.0.0.0/16}
  Switch:
    Type: ALIYUN::ECS::VSwitch
    Properties: {VpcId: !Ref Network, ZoneId: !Ref ZoneId, CidrBlock: 10.0.1.0/24}
  Apart:
    Type: ALIYUN::ECS::DeploymentSet
  Web:
    Type: ALIYUN::ECS::InstanceGroup
    Properties:
      InstanceName: web-[1,2]
      MaxAmount: !Ref WebCount
      InstanceType: !Ref InstanceType
      ImageId: ubuntu
      VSwitchId: !Ref Switch
      DeploymentSetId: !Ref Apart
  Address:
    Type: ALIYUN::VPC::EIP
    Count: !Ref WebCount
  Binding:
    Type: ALIYUN::VPC::EIPAssociation
    Count: !Ref WebCount
    Properties:
      AllocationId: !Select [!Ref ALIYUN::Index, !Ref Address]
      InstanceId: !Select [!Ref ALIYUN::Index, !GetAtt Web.InstanceIds]

  Workers:
    Type: ALIYUN::ESS::ScalingGroup
    Properties:
      MinSize: !Calculate ['({0}+1)//2', 0, [!Ref WebCount]]
      MaxSize: 20
      VSwitchIds: [!Ref Switch]
  WorkerSettings:
    Type: ALIYUN::ESS::ScalingConfiguration
    Properties: {ScalingGroupId: !Ref Workers, InstanceTypes: [m1.large, m1.small], ImageId: ubuntu}
  StartWorkers:
    Type: ALIYUN::ESS::ScalingGroupEnable
    Properties: {ScalingGroupId: !Ref Workers, ScalingConfigurationId: !Ref WorkerSettings}

Outputs:
  Summary:
    Value: !Sub ${WebCount} web servers in ${ZoneId}
