extends RefCounted
## One ComputeMesh that serves several targets, beside the runs that each has been given.

const CHANGES := {run = 12, free_stage = 1, free_target = 1}

var stage: ComputeMesh
var vertices := ComputeBuffer.new()
## For each target, its runs: the job and its number of vertices.
var runs := {}
var caller


func _init(shared_caller):
	caller = shared_caller
	caller.test.add(vertices)
	stage = caller.test.add(ComputeMesh.new())
	for index in 3:
		runs[caller.test.add(MeshInstance3D.new())] = []


func run():
	var corners := PackedVector3Array()
	for triangle in 1 + caller.below(9):
		corners.append_array([Vector3.ZERO, Vector3.UP, Vector3(1, 0, triangle)])
	caller.invoke(vertices, "set_data", [corners])
	var settings = {
		vertices = vertices, target = caller.pick(runs.keys()), backend = caller.below(4)
	}
	for property in settings:
		caller.assign(stage, property, settings[property])
	runs[stage.target].append([caller.invoke(stage, "run"), corners.size()])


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
				caller.test.equal(target.mesh.surface_get_array_len(0), last[1], place)
