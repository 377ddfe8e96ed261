extends CoreCase
## Blocks and element types that are less common, each with a shader of its own.


func compile(declarations, body):
	var source = "#version 450\nlayout(local_size_x = 4) in;\n%s\nvoid main() { %s }"
	return ComputeServer.compile(source % [declarations, body])


func test_push_constants_of_every_size_up_to_the_limit(backend):
	for count in [1, 2, 5, 9, 32]:
		var declarations = """layout(binding = 0) buffer Seen { float seen[]; };
		layout(push_constant) uniform Push { float given[%d]; };"""
		var file = compile(
			declarations % count, "seen[gl_GlobalInvocationID.x] = given[gl_GlobalInvocationID.x];"
		)
		var given = floats(range(1, count + 1))
		equal(
			ComputeServer.run(file, {seen = count, given = given}, null, backend).wait().seen, given
		)


func test_push_constants_past_the_limit_are_refused():
	expect_error("132", "128")
	var file = compile("layout(push_constant) uniform Push { float given[33]; };", "")
	refused(ComputeServer.run(file, {}, 1))


func test_an_array_of_fixed_length_fixes_the_count(backend):
	var kernel = make_kernel("double", backend)
	kernel.shader = compile(
		"layout(binding = 0) buffer Bins { uint bins[3]; };", "bins[2] += bins[0];"
	)
	var bins = make_buffer([4])
	equal(kernel.bind("bins", bins), OK)
	kernel.dispatch(1)
	expect_error("Data", "3", "4")
	check(bins.write([1, 2], 2) != OK)
	equal(bins.get_data(), uints([4, 0, 4]))


func test_bools_take_bools(backend):
	var file = compile(
		"layout(binding = 0) buffer Flags { bool flags[]; };",
		"flags[gl_GlobalInvocationID.x] = !flags[gl_GlobalInvocationID.x];"
	)
	near(ComputeServer.run(file, {flags = [true, false]}, null, backend).wait().flags, [0, 1])


func test_row_major_matrices_read_as_any_other(backend):
	var file = compile(
		"layout(binding = 0, row_major) buffer Turns { mat3 turns[]; };", "turns[0][2].x += 5.0;"
	)
	var out = ComputeServer.run(file, {turns = [Basis()]}, null, backend).wait()
	equal(out.turns, [Basis(Vector3(1, 0, 0), Vector3(0, 1, 0), Vector3(5, 0, 1))])


func test_one_buffer_serves_ports_that_differ_in_names_only(backend):
	var swarm = make_buffer([{id = 3}])
	make_kernel("header", backend, {swarm = swarm}).dispatch()
	var declarations = """struct Body { vec3 at; int tag; vec2 speed; };
	layout(binding = 0) buffer Bodies { int seen; float gain; Body bodies[]; };"""
	var file = compile(declarations, "bodies[0].tag *= 10;")
	ComputeServer.run(file, {bodies = swarm}, null, backend)
	equal(swarm.read_field("id").wait(), uints([40]))


func test_a_declared_element_type_converts_data_and_binds_only_where_it_fits():
	var buffer = make_buffer()
	buffer.element_type = ComputeBuffer.ELEMENT_VEC2
	buffer.set_data([1, 2, 3, 4])
	expect_error("Double", "float", "vec2", "element_type")
	check(make_kernel("double").bind("data", buffer) != OK)
	equal(buffer.get_data(), PackedVector2Array([Vector2(1, 2), Vector2(3, 4)]))


func test_a_pipelines_binding_also_fills_the_previous_port(backend):
	var agents = make_buffer([{age = 1.0}])
	agents.history = 1
	var pipeline = make_pipeline(backend)
	make_kernel("step", 0, {}, pipeline)
	pipeline.bind("agent_data", agents)
	pipeline.iterations = 3
	pipeline.run()
	equal(agents.read_field("age").wait(), floats([4]))
