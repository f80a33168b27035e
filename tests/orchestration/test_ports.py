import pytest

from scheduler.errors import CannotTell

DIRECT = "'binding:vnic_type': direct"
ATTACHED = "[{port: {get_resource: nic}}]"


def stack(port, networks=ATTACHED):
    """The rule comes last, so it is created after the server."""
    return f"""
    assured: {{type: 'OS::Neutron::QoSPolicy'}}
    capped: {{type: 'OS::Neutron::QoSPolicy'}}
    net: {{type: 'OS::Neutron::Net', properties: {{qos_policy: {{get_resource: assured}}}}}}
    nic: {{type: 'OS::Neutron::Port', properties: {{{port}}}}}
    vm: {{type: 'OS::Nova::Server', properties: {{flavor: s, networks: {networks}}}}}
    cap: {{type: 'OS::Neutron::QoSBandwidthLimitRule', properties: {{policy: {{get_resource: capped}}}}}}
    rule: {{type: 'OS::Neutron::QoSMinimumBandwidthRule', properties: {{policy: {{get_resource: assured}}}}}}
    """


@pytest.mark.parametrize(
    ("resources", "cause"),
    [
        (stack(DIRECT), "the port nic has a binding:vnic_type that is not normal"),
        (stack("'binding:vnic_type': {get_attr: [net, name]}"), "may not be normal"),
        (stack("value_specs: {device_profile: fpga}"), "the port nic has a device_profile"),
        (stack("qos_policy: {get_resource: assured}"), "the port nic has a QoS policy"),
        (stack("network: {get_resource: net}"), "the port nic has a QoS policy"),
        (stack(DIRECT, "{repeat: {for_each: {X: [{get_resource: nic}]}, template: {port: X}}}"), "the port nic"),
        (stack(DIRECT, "[{port: {get_attr: [nic, show, id]}}]"), "the port nic"),
        (stack("", f"[{{network: n, port_extra_properties: {{{DIRECT}}}}}]"), "this port"),
    ],
)
def test_a_port_that_asks_something_of_the_host(expand, twin, resources, cause):
    assert len(expand(resources=resources).servers) == 1
    with pytest.raises(CannotTell, match=rf"resources.vm.properties.networks\[0\]: .*{cause}"):
        expand(resources=resources, on=twin({}))


@pytest.mark.parametrize(
    "resources",
    [
        stack("'binding:vnic_type': normal"),
        stack("network: {get_resource: net}, qos_policy: {get_resource: capped}"),
        stack(DIRECT, "[{port: elsewhere}]"),
    ],
)
def test_other_ports_do_not_matter(expand, twin, resources):
    assert expand(resources=resources, on=twin({})).servers[0].host


def test_a_port_is_followed_into_a_nested_template(expand, hot, twin):
    hot(
        "child.yaml",
        parameters="port: {type: string}",
        resources="vm: {type: 'OS::Nova::Server', properties: {flavor: s, networks: [{port: {get_param: port}}]}}",
    )
    resources = f"""
    nic: {{type: 'OS::Neutron::Port', properties: {{{DIRECT}}}}}
    child: {{type: child.yaml, properties: {{port: {{get_resource: nic}}}}}}
    """
    with pytest.raises(CannotTell, match="the port nic"):
        expand(resources=resources, on=twin({}))
