extends RefCounted
## One ComputeMesh that serves several targets, beside the runs that each has been given.

const CHANGES := {run = 8, run_heights = 6, free_stage = 1, free_target = 1}

var stage: ComputeMesh
var vertices := ComputeBuffer.new()
var samples := ComputeBuffer.new()
var picture := ComputeTexture.new()
## For each target, its runs: the job, its number of vertices, and the height of the first.
var runs := {}
var caller


func _init(shared_caller):
	caller = shared_caller
	[vertices, samples, picture].map(caller.test.add)
	stage = caller.test.add(ComputeMesh.new())
	for index in 3:
		runs[caller.test.add(MeshInstance3D.new())] = []


func run():
	var corners := PackedVector3Array()
	for triangle in 1 + caller.below(9):
		corners.append_array([Vector3.ZERO, Vector3.UP, Vector3(1, 0, triangle)])
	caller.invoke(vertices, "set_data", [corners])
	_submit({vertices = vertices, heights = null}, corners.size(), 0.0)


func run_heights():
	var inner := Vector2i(2 + caller.below(6), 2 + caller.below(6))
	var settings := {vertices = null, margin = caller.below(3), skirt = caller.below(2)}
	var size: Vector2i = inner + Vector2i.ONE * settings.margin * 2
	var heights := PackedFloat32Array(
		range(size.x * size.y).map(func(_at): return caller.below(99))
	)
	settings.merge({grid_size = size, heights = caller.pick([samples, picture])})
	if settings.heights == samples:
		caller.invoke(samples, "set_data", [heights])
	else:
		var bytes := heights.to_byte_array()
		var image := Image.create_from_data(size.x, size.y, false, Image.FORMAT_RF, bytes)
		caller.invoke(picture, "write", [image])
		if caller.below(2) == 0:
			settings.heights = ImageTexture.create_from_image(image)
	var count = inner.x * inner.y + settings.skirt * 2 * (inner.x + inner.y - 2)
	_submit(settings, count, heights[settings.margin * (size.x + 1)])


func _submit(settings, vertex_count, first_height):
	settings.merge({target = caller.pick(runs.keys()), backend = caller.below(4)})
	for property in settings:
		caller.assign(stage, property, settings[property])
	runs[stage.target].append([caller.invoke(stage, "run"), vertex_count, first_height])


func free_stage():
	stage.free()
	stage = caller.test.add(ComputeMesh.new())


func free_target():
	var target = caller.pick(runs.keys())
	runs.erase(target)
	target.free()
	runs[caller.test.add(MeshInstance3D.new())] = []


## A target whose runs have all ended has the mesh of the last that succeeded.
func compare(place):
	for target in runs:
		if runs[target].all(func(each): return each[0].is_done()):
			runs[target] = runs[target].filter(func(each): return each[0].error == OK).slice(-1)
			for last in runs[target]:
				var made = target.mesh.surface_get_arrays(0)[Mesh.ARRAY_VERTEX]
				caller.test.equal([made.size(), made[0].y], last.slice(1), place)
