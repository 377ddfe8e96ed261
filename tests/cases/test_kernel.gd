extends CoreCase
## ComputeKernel's ports, parameters and shader.

const SEEN = [
	"STEPS",
	"GAIN",
	"FLIP",
	"tint",
	"weights",
	"look.scale",
	"rules.scale",
	"limit",
	"offset",
	"active_now",
	"seed",
	"rate"
]


func seen_by(kernel):
	var seen = make_buffer(SEEN.size())
	kernel.bind("seen", seen)
	kernel.dispatch()
	return seen.get_data()


func test_a_port_has_several_names(backend):
	for port in ["swarm", &"swarm", "Swarm", "particles", Vector2i(0, 0)]:
		var swarm = make_buffer(2)
		var kernel = make_kernel("header", backend)
		equal(kernel.bind(port, swarm), OK)
		equal(kernel.get("binding/swarm"), swarm)
		kernel.dispatch()
		equal(swarm.read_field("visits").wait(), 2)


func test_unset_parameters_are_zero_or_the_default(backend):
	near(seen_by(make_kernel("parameters", backend)), [7, 1.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])


func test_every_kind_of_parameter_arrives(backend):
	var kernel = make_kernel("parameters", backend)
	var values = [
		3, 2, true, Color(0, 0, 0.5), [1, 4], 5, 6.5, -7, Vector2i(0, 8), true, 1 << 31, 9
	]
	for index in SEEN.size():
		equal(kernel.set_shader_parameter(SEEN[index], values[index]), OK)
	near(seen_by(kernel), [3, 2, 1, 0.5, 4, 5, 6.5, -7, 8, 1, 1 << 31, 9])
	kernel.set_shader_parameter("STEPS", null)
	kernel.set("shader_parameter/limit", 2)
	equal(kernel.get_shader_parameter("limit"), 2)
	near(seen_by(kernel), [7, 2, 1, 0.5, 4, 5, 6.5, 2, 8, 1, 1 << 31, 9])


func test_each_dispatch_captures_its_parameters_and_bindings(backend):
	var kernel = make_kernel("parameters", backend)
	var buffers = []
	for step in 4:
		buffers.append(make_buffer(SEEN.size()))
		kernel.bind("seen", buffers[step])
		for parameter in ["STEPS", "look.scale", "limit", "rate"]:
			kernel.set_shader_parameter(parameter, step)
		kernel.dispatch()
	for step in 4:
		near(buffers[step].get_data(), [step, 1.5, 0, 0, 0, step, 0, step, 0, 0, 0, step])


func test_a_buffer_can_stand_in_for_a_block_of_parameters(backend):
	var look = make_buffer({scale = 3.0})
	var rules = make_buffer({limit = 4})
	var kernel = make_kernel("parameters", backend, {look = look, rules = rules})
	near(seen_by(kernel).slice(5, 8), [3, 0, 4])
	look.write_field("scale", 5)
	near(seen_by(kernel).slice(5, 8), [5, 0, 4])


func test_the_interface_and_the_properties_come_from_the_shader():
	var kernel = make_kernel("step")
	var interface = kernel.get_interface()
	equal(interface.local_size, Vector3i(16, 1, 1))
	check("agent_data_previous" in str(interface.ports) and "speed" in str(interface.parameters))
	var properties = kernel.get_property_list().map(func(property): return property.name)
	for property in ["binding/agent_data", "binding_age/agent_data", "shader_parameter/speed"]:
		check(property in properties, property)


func test_shader_versions(backend):
	var numbers = make_buffer(floats([1]))
	var kernel = make_kernel("double", backend, {data = numbers})
	kernel.shader = shader("versions")
	expect_error("versions.glsl", "shader_version", "double", "triple")
	refused(kernel.dispatch())
	kernel.shader_version = "triple"
	kernel.dispatch()
	kernel.shader_version = "double"
	kernel.dispatch()
	equal(numbers.get_data(), floats([6]))
	expect_error("versions.glsl", "quadruple", "triple")
	kernel.shader_version = "quadruple"
	equal(kernel.shader_version, &"double")


func test_a_port_that_the_shader_never_uses_has_no_say_in_the_size(backend):
	var inputs = {left = 1, right = 1, unused = 0}
	var out = ComputeServer.run(shader("two_outputs"), inputs, null, backend).wait()
	equal(out, {left = uints([1]), right = uints([2]), unused = uints([])})


func test_run_obeys_enabled_and_only_when_changed(backend):
	var totals = make_buffer([0, 0])
	var adder = make_adder(backend, totals)
	adder.enabled = false
	equal(adder.run().error, OK)
	adder.enabled = true
	adder.only_when_changed = true
	var steps = [
		[func(): pass, 1],
		[func(): totals.write([5], 1), 1],
		[adder.set_shader_parameter.bind("amount", 1), 1],
		[adder.set_shader_parameter.bind("amount", 2), 3],
		[adder.invalidate, 5],
		[adder.set.bind("size", Vector3i.ONE), 7],
		[adder.bind.bind("totals", totals), 7],
	]
	for index in steps.size():
		steps[index][0].call()
		adder.run()
		adder.run()
		equal(totals.get_data()[0], steps[index][1], "step %d" % index)
