extends DrawingCase
## A MultiMesh that follows a counter draws only the living, wherever the engine allows it.

const CAPACITY = 4
# It ignores the transforms, so that it shows the collapsed instances too.
const BY_INDEX_3D = """shader_type spatial;
render_mode unshaded, skip_vertex_transform;
void vertex() { VERTEX += vec3(float(INSTANCE_ID) * 16.0 - 24.0, 0.0, -10.0); }
void fragment() { ALBEDO = vec3(1.0); }"""

var viewport: SubViewport
var multimesh: MultiMesh
var places: ComputeBuffer
var kernel: ComputeKernel


func quad(segments = 0):
	var mesh := QuadMesh.new()
	mesh.size = Vector2(8, 8)
	mesh.subdivide_width = segments
	return mesh


## Two quads, one above the other.
func two_surfaces(levels = {}):
	var mesh := ArrayMesh.new()
	for height in [0, 16]:
		var source = quad(height / 8)
		source.center_offset.y = height
		mesh.add_surface_from_arrays(Mesh.PRIMITIVE_TRIANGLES, source.get_mesh_arrays(), [], levels)
	return mesh


func prepare(backend):
	viewport = make_viewport(true)
	multimesh = MultiMesh.new()
	multimesh.transform_format = MultiMesh.TRANSFORM_3D
	multimesh.instance_count = CAPACITY
	multimesh.mesh = quad()
	var program := Shader.new()
	program.code = BY_INDEX_3D
	var node := MultiMeshInstance3D.new()
	node.multimesh = multimesh
	node.material_override = ShaderMaterial.new()
	node.material_override.shader = program
	viewport.add_child(node)
	places = make_buffer([Vector2.ZERO, Vector2.ZERO, Vector2.ZERO, Vector2.ZERO])
	places.counter = make_buffer([0])
	kernel = make_kernel("drawing/place", backend, {places = places, instances = multimesh})


func place(alive):
	places.counter.write([alive])
	kernel.dispatch()


func draws_first(count, row = 32):
	var expected = {}
	for index in CAPACITY:
		expected[Vector2i(8 + 16 * index, row)] = Color.WHITE if index < count else Color.BLACK
	await shows(viewport, expected)


func test_the_dead_are_not_drawn(backend):
	if not draws():
		return
	prepare(backend)
	for alive in [2, 3, 1, 99, 1]:
		place(alive)
		await draws_first(alive)
	# The count is that of the kernel's run.
	places.counter.write([3])
	await frames(4)
	await draws_first(1)
	places.counter = null
	kernel.dispatch()
	await draws_first(CAPACITY)


func test_the_main_device_draws_them_with_no_read_back():
	if not draws() or not ComputeServer.has_device():
		skip("it needs the main device")
		return
	prepare(ComputeServer.BACKEND_FRAME)
	var before = stat("bytes_downloaded")
	for alive in [3, 0]:
		place(alive)
		await draws_first(alive)
	equal(stat("bytes_downloaded"), before)


func test_a_script_may_change_the_multimesh_between_runs(backend):
	if not draws():
		return
	prepare(backend)
	place(3)
	await draws_first(3)
	multimesh.mesh.subdivide_width = 5
	await frames(2)
	await draws_first(3)
	var first = multimesh.mesh
	multimesh.mesh = quad()
	multimesh.mesh = first
	multimesh.visible_instance_count = 1
	multimesh.visible_instance_count = -1
	await frames(2)
	place(2)
	await draws_first(2)
	multimesh.mesh = two_surfaces()
	await draws_first(2, 16)
	multimesh.visible_instance_count = 1
	place(3)
	await draws_first(1)
	multimesh.visible_instance_count = -1
	place(3)
	await draws_first(3, 16)


func test_a_resize_gives_it_back_to_the_script(backend):
	if not draws():
		return
	prepare(backend)
	for counts in [[0, CAPACITY], [CAPACITY + 1]]:
		place(1)
		await draws_first(1)
		for count in counts:
			multimesh.instance_count = count
		await draws_first(CAPACITY)


func test_a_mesh_with_levels_of_detail_is_drawn_indirectly_too():
	if not draws() or not ComputeServer.has_device():
		skip("it needs the main device")
		return
	prepare(ComputeServer.BACKEND_FRAME)
	multimesh.mesh = two_surfaces({1000.0: PackedInt32Array([0, 1, 2])})
	place(2)
	await draws_first(2)
	await draws_first(2, 16)
	multimesh.visible_instance_count = 3
	place(1)
	await draws_first(3)
