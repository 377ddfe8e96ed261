extends "core/core_benchmark.gd"
## Height-field chunks from four layers of noise.

const PlainGround := preload("core/plain_ground.gd")
const LAYERS := preload("core/layers.comp")
const BACKENDS := {BACKGROUND = 2, CPU = 3}
const FRAME_MSEC := 1000.0 / 60

var plain := PlainGround.new()


## Its children are the heights, the kernel and the mesh.
func make_maker(backend: int) -> ComputePipeline:
	var maker: ComputePipeline = add(ComputePipeline.new())
	var side := PlainGround.SAMPLES
	var kernel := kernel_of(LAYERS, {heights = buffer_of(side * side, maker)}, maker)
	var mesh := ComputeMesh.new()
	maker.add_child(mesh)
	maker.backend = backend
	kernel.size = Vector3i(side, side, 1)
	for layer in ["continents", "ridges", "hills", "rocks"]:
		kernel.set_shader_parameter(layer, plain.get(layer))
	mesh.heights = maker.get_child(0)
	mesh.grid_size = Vector2i(side, side)
	mesh.margin = 1
	return maker


## A body whose children are a mesh's target and its collision.
func make_body(cell: Vector2i) -> StaticBody3D:
	var body := StaticBody3D.new()
	body.position = Vector3(cell.x, 0, cell.y) * PlainGround.CELLS
	body.add_child(MeshInstance3D.new())
	body.add_child(CollisionShape3D.new())
	return add(body)


func build(maker: ComputePipeline, body: StaticBody3D) -> ComputeJob:
	maker.get_child(2).target = body.get_child(0)
	maker.get_child(2).collision = body.get_child(1)
	maker.set_shader_parameter("corner", Vector2(body.position.x, body.position.z))
	return maker.run()


func bench_one_chunk() -> void:
	var maker := make_maker(ComputeServer.BACKEND_CPU)
	var bodies := [make_body(Vector2i(3, 5)), make_body(Vector2i(3, 5))]
	var ours := func(): check(build(maker, bodies[0]).wait())
	ours.call()
	var sample := func(): check(maker.get_child(1).run().wait())
	var times := race(21, [ours, plain.build.bind(bodies[1]), sample])
	var maps := bodies.map(func(body): return body.get_child(1).shape.map_data)
	near(maps[0], maps[1], 0.01, "both make the same ground")
	report("a 129 x 129 chunk with mesh and collision on CPU", times[0], "ms")
	report("  of which the noise", times[2], "ms")
	report("  typed GDScript", times[1], "ms")
	report_ratio("  GDScript / ours", times[1] / times[0], ">=", 20)


## With no camera nothing is drawn. The time includes making the pipeline and compiling its kernel.
func bench_streaming() -> void:
	Engine.max_fps = 60
	for title in BACKENDS:
		var makers := []
		var jobs := []
		var stream := func(frame):
			if frame == 0:
				makers.append(make_maker(BACKENDS[title]))
			for index in range(frame * 4, mini(frame * 4 + 4, 200)):
				jobs.append(build(makers[0], make_body(Vector2i(index % 20, index / 20))))
			return jobs.size() == 200 and jobs.all(func(job): return job.is_done())
		var start := Time.get_ticks_msec()
		var worst := await worst_frame(stream)
		check(jobs.all(func(job): return job.error == OK))
		report("200 chunks of 129 x 129 on %s" % title, Time.get_ticks_msec() - start, "ms")
		report_ratio("  the worst frame / a frame", worst / FRAME_MSEC, "<=", 2)
		get_children().map(func(node): node.free())
		await frames(5)
	Engine.max_fps = 0
