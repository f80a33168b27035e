def test_an_image_that_the_stack_creates_steers_its_servers(twin, write):
    image = {"location": "https://images.example/arm.qcow2", "architecture": "aarch64", "disk_format": "qcow2"}
    resources = {
        "image": {"type": "OS::Glance::WebImage", "properties": image},
        "vm": {"type": "OS::Nova::Server", "properties": {"flavor": "s", "image": {"get_resource": "image"}}},
    }
    template = write("t.yaml", {"heat_template_version": "2021-04-16", "resources": resources})
    cloud = twin({}, {"supported_instances": [["aarch64", "kvm", "hvm"]]})
    assert [cloud.place(template).servers[0].host for _ in range(2)] == ["h2", "h2"]
    assert len(cloud.cloud.images) == 1
