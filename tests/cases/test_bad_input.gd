extends CoreCase
## Each mistake with a kernel gets one error that says where it is, and changes nothing.


func file_of(bytes):
	var spirv = RDShaderSPIRV.new()
	spirv.bytecode_compute = bytes
	var file = RDShaderFile.new()
	file.set_bytecode(spirv)
	return file


func test_shaders_that_cannot_run(backend):
	var reasons = {
		syntax = "undeclared_thing",
		vertex = "compute",
		huge_workgroup = "65536",
		huge_shared = "4000000"
	}
	for file in reasons:
		# A device's limits apply when the kernel runs; other faults show as the shader is set.
		var is_valid = file.begins_with("huge")
		if not is_valid:
			expect_error(file + ".glsl", reasons[file])
		var kernel = make_kernel(
			"broken/" + file, backend, {data = make_buffer(4)} if is_valid else {}
		)
		expect_error(kernel.name, file + ".glsl", reasons[file])
		refused(kernel.dispatch(1))
		expect_error(file + ".glsl", reasons[file])
		refused(ComputeServer.run(kernel.shader, {data = 4}, 1, backend))


func test_no_shader():
	var kernel = add(ComputeKernel.new())
	kernel.name = "Empty"
	expect_error("Empty", "shader")
	refused(kernel.dispatch(1))


func test_truncated_spirv():
	var bytes = shader("double").get_spirv().bytecode_compute
	for length in [3, 20, 64, bytes.size() / 2, bytes.size() - 4]:
		expect_error("SPIR-V")
		refused(ComputeServer.run(file_of(bytes.slice(0, length)), {data = 1}))


func test_misspelt_and_ambiguous_ports():
	var kernel = make_kernel("copy")
	var buffer = make_buffer(1)
	for port in ["sorce", "data", Vector2i(3, 1)]:
		expect_error("Copy", "copy.glsl", "source", "target")
		check(kernel.bind(port, buffer) != OK)
	expect_error("Copy", "float")
	check(kernel.bind(1.5, buffer) != OK)
	equal([kernel.get("binding/source"), kernel.get("binding/target")], [null, null])


func test_bad_parameters_keep_the_last_value():
	var kernel = make_kernel("parameters")
	kernel.set_shader_parameter("seed", 5)
	var cases = [
		["sead", 1, "seed"],
		["scale", 1.0, "rules.scale"],
		["seed", -1, "-1"],
		["seed", 1 << 32, "uint"],
		["seed", "text", "String"],
		["seed", 0.5, "0.5"],
		["offset", Vector3.ONE, "vec2"],
		["weights", [1, 2, 3], "3"],
		["STEPS", Vector2.ONE, "int"],
	]
	for case in cases:
		expect_error("Parameters", "parameters.glsl", case[0], case[2])
		check(kernel.set_shader_parameter(case[0], case[1]) != OK, str(case))
	equal(kernel.get_shader_parameter("seed"), 5)


func test_things_that_are_not_resources():
	var numbers = make_buffer(1)
	var kernel = make_kernel("double", 0, {data = numbers})
	for wrong in [self, "text", floats([1]), RID(), Curve.new()]:
		expect_error("Double", "double.glsl", "data")
		check(kernel.bind("data", wrong) != OK, str(wrong))
	equal(kernel.get("binding/data"), numbers)


func test_a_buffer_of_another_type_or_stride(backend):
	var totals = make_buffer([1, 2, 3, 4, 5, 6, 7, 8], self, "Totals")
	make_adder(backend, totals).dispatch()
	expect_error("Header", "header.glsl", "swarm", "Particle", "Totals", "uint")
	check(make_kernel("header", backend).bind("swarm", totals) != OK)
	expect_error("Double", "float", "Totals", "uint")
	check(make_kernel("double", backend).bind("data", totals) != OK)
	equal(totals.get_data(), uints(range(2, 10)))


func test_an_unbound_port(backend):
	var target = make_buffer([5])
	var kernel = make_kernel("copy", backend, {target = target})
	expect_error("Copy", "copy.glsl", "source")
	var job = kernel.dispatch()
	refused(job)
	check("source" in job.error_message)
	kernel.bind("source", make_buffer([1]))
	equal(kernel.bind("source", null), OK)
	expect_error("Copy", "copy.glsl", "source")
	refused(kernel.dispatch())
	equal(target.get_data(), uints([5]))


func test_one_buffer_at_a_read_only_and_a_writable_port(backend):
	var buffer = make_buffer([1])
	var kernel = make_kernel("copy", backend, {source = buffer, target = buffer})
	expect_error("Copy", "source", "target", "Data")
	refused(kernel.dispatch())


func test_bad_sizes(backend):
	var totals = make_buffer([0])
	var adder = make_adder(backend, totals)
	for size in [-1, 1 << 32, (1 << 32) + 1, Vector2i(1, -1), Vector3i(1, 1, -1), "one", 1.5]:
		expect_error("Add", "add.glsl")
		refused(adder.dispatch(size))
		expect_error("Add", "add.glsl")
		refused(adder.dispatch_groups(size))
	equal(totals.get_data(), uints([0]))


func test_bad_enumerations_are_not_kept():
	var kernel = make_kernel("double")
	var pipeline = make_pipeline()
	for case in [
		[kernel, "backend"],
		[kernel, "size_mode"],
		[pipeline, "run_mode"],
		[pipeline, "iterations"],
		[make_buffer(), "element_type"]
	]:
		var before = case[0].get(case[1])
		expect_error(case[0].name, "-5")
		case[0].set(case[1], -5)
		equal(case[0].get(case[1]), before)
