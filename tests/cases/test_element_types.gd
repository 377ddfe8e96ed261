extends CoreCase
## Each GLSL element type: what it reads as, and what else it accepts.

const PORTS = [
	"floats",
	"ints",
	"uints",
	"vec2s",
	"vec3s",
	"vec4s",
	"ivec2s",
	"uvec3s",
	"ivec4s",
	"mat3x2s",
	"mat3s",
	"mat4s",
	"padded"
]
const BASIS = Basis(Vector3(1, 2, 3), Vector3(4, 5, 6), Vector3(7, 8, 9))


func incremented(port, data, backend):
	var inputs = {}
	for other in PORTS:
		inputs[other] = data if other == port else 2
	var out = ComputeServer.run(shader("element_types"), inputs, 2, backend).wait()
	return out[port] if out else null


func buffer_at(port):
	var buffer = make_buffer()
	make_kernel("element_types", 0, {port: buffer})
	return buffer


func test_floats_come_from_any_numeric_array(backend):
	for data in [
		floats([1, 2]),
		PackedFloat64Array([1, 2]),
		PackedInt32Array([1, 2]),
		uints([1, 2]),
		[1, 2.0]
	]:
		equal(incremented("floats", data, backend), floats([2, 3]), type_string(typeof(data)))
		equal(incremented("padded", data, backend), floats([2, 3]))


func test_integers_keep_their_whole_range(backend):
	var extremes = [-(1 << 31), (1 << 31) - 2]
	for data in [extremes, PackedInt32Array(extremes), PackedInt64Array(extremes)]:
		equal(incremented("ints", data, backend), PackedInt32Array([1 - (1 << 31), (1 << 31) - 1]))
	equal(incremented("uints", uints([0, (1 << 32) - 2]), backend), uints([1, (1 << 32) - 1]))
	equal(incremented("uints", PackedInt32Array([1, 2]), backend), uints([2, 3]))


func test_vectors(backend):
	var twos = PackedVector2Array([Vector2(2, 3), Vector2(4, 5)])
	for data in [
		PackedVector2Array([Vector2(1, 2), Vector2(3, 4)]),
		floats([1, 2, 3, 4]),
		[Vector2i(1, 2), Vector2(3, 4)]
	]:
		equal(incremented("vec2s", data, backend), twos)
	var threes = PackedVector3Array([Vector3(2, 3, 4), Vector3(5, 6, 7)])
	for data in [
		PackedVector3Array([Vector3(1, 2, 3), Vector3(4, 5, 6)]),
		floats([1, 2, 3, 4, 5, 6]),
		[1, 2, 3, 4, 5, 6]
	]:
		equal(incremented("vec3s", data, backend), threes)
	var fours = PackedVector4Array([Vector4(2, 3, 4, 5), Vector4.ONE])
	for data in [
		PackedVector4Array([Vector4(1, 2, 3, 4), Vector4.ZERO]),
		PackedColorArray([Color(1, 2, 3, 4), Color(0, 0, 0, 0)])
	]:
		equal(incremented("vec4s", data, backend), fours)


func test_integer_vectors(backend):
	equal(
		incremented("ivec2s", [Vector2i(-3, 2), Vector2i.ZERO], backend),
		[Vector2i(-2, 3), Vector2i.ONE]
	)
	equal(
		incremented("uvec3s", [Vector3i.ZERO, Vector3i(1, 2, 3)], backend),
		[Vector3i.ONE, Vector3i(2, 3, 4)]
	)
	equal(
		incremented("ivec4s", [Vector4i.ZERO, Vector4i(1, 2, 3, -4)], backend),
		[Vector4i.ONE, Vector4i(2, 3, 4, -3)]
	)


func test_matrices_are_columns(backend):
	var flat = Transform2D(Vector2(1, 2), Vector2(3, 4), Vector2(5, 6))
	equal(incremented("mat3x2s", [flat, flat], backend)[1], flat.translated(Vector2.ONE))
	equal(
		incremented("mat3s", [BASIS, BASIS], backend)[1],
		Basis(BASIS.x, BASIS.y, BASIS.z + Vector3.ONE)
	)
	var placed = Transform3D(BASIS, Vector3(10, 11, 12))
	var moved = Projection(placed.translated(Vector3.ONE))
	equal(incremented("mat4s", [placed, Projection(placed)], backend), [moved, moved])


func test_values_that_do_not_fit_change_nothing():
	var cases = [
		["uints", [1, -1], "-1"],
		["uints", PackedInt32Array([1, -1]), "-1"],
		["uints", uints([1, 1 << 32]), str(1 << 32)],
		["ints", uints([1, 1 << 31]), str(1 << 31)],
		["ints", [1, 1.5], "1.5"],
		["uvec3s", [Vector3i(1, -7, 1)], "-7"],
		["floats", [1.0, "two"], "String"],
		["floats", [1.0, null], "null"],
		["vec3s", floats([1, 2, 3, 4]), "4"],
		["vec3s", PackedVector2Array([Vector2.ONE, Vector2.ONE, Vector2.ONE]), "vec3"],
		["mat3s", [Projection()], "mat3"],
	]
	for case in cases:
		var buffer = buffer_at(case[0])
		buffer.count = 1
		var before = buffer.read_bytes().wait()
		for method in ["write", "set_data"]:
			expect_error(buffer.name, case[2])
			check(buffer.call(method, case[1]) != OK, str(case))
			equal(buffer.read_bytes().wait(), before)


func test_an_unbound_buffer_takes_its_type_from_the_first_array():
	for data in [
		floats([1.5]),
		PackedInt32Array([-1]),
		PackedVector2Array([Vector2.ONE]),
		PackedVector3Array([Vector3.ONE]),
		PackedVector4Array([Vector4.ONE]),
		[Vector2i(1, 2)],
		[BASIS]
	]:
		equal(make_buffer(data).get_data(), data)


func test_data_written_before_binding_takes_the_type_of_the_port(backend):
	for data in [[1, 2], uints([1, 2]), PackedInt32Array([1, 2]), PackedFloat64Array([1, 2])]:
		var buffer = make_buffer(data)
		make_kernel("double", backend, {data = buffer}).dispatch()
		equal(buffer.get_data(), floats([2, 4]))


func test_large_values_written_before_binding_survive(backend):
	var buffer = make_buffer(uints([4_000_000_000]))
	make_adder(backend, buffer).dispatch()
	equal(buffer.get_data(), uints([4_000_000_001]))


func test_flat_components_written_before_binding_become_vectors():
	var buffer = make_buffer(floats([1, 2, 3, 4, 5, 6]))
	make_kernel("element_types", 0, {vec3s = buffer})
	equal(buffer.get_data(), PackedVector3Array([Vector3(1, 2, 3), Vector3(4, 5, 6)]))


func test_a_cyclic_array_is_refused():
	var cycle = []
	cycle.append(cycle)
	expect_error("Data")
	check(make_buffer().set_data(cycle) != OK)
	cycle.clear()
