extends StaticBody3D
## A square of land. Near the camera, four quarters take its place once all of them are built.

@export var maker: ComputePipeline
@export var size := 524288.0  ## In metres. A square of more than 8,192 only holds its quarters.

var is_stale := true
var _jobs: Array[ComputeJob] = []
@onready var is_built := size > 8192


func _process(_delta: float) -> void:
	var eye := to_local(get_viewport().get_camera_3d().global_position) / size
	var quarters := $Quarters.get_children()
	if size <= 128 or Vector2(eye.x - 0.5, eye.z - 0.5).length() > (1.5 if quarters else 1.3):
		quarters.map(func(quarter: Node) -> void: quarter.queue_free())
		quarters.clear()
	elif quarters.is_empty():
		for corner: Vector3 in [Vector3.ZERO, Vector3.RIGHT, Vector3.BACK, Vector3(1, 0, 1)]:
			var quarter: Node3D = load(scene_file_path).instantiate()
			quarter.maker = maker
			quarter.size = size / 2
			quarter.position = corner * size / 2
			$Quarters.add_child(quarter)
	$Quarters.visible = quarters.filter(func(each: Node) -> bool: return each.is_built).size() == 4
	if is_stale and size <= 8192 and not $Quarters.visible and _jobs.is_empty():
		_request()
	elif _jobs and _jobs.all(func(job: ComputeJob) -> bool: return job.is_done()):
		var maps := Texture2DArray.new()
		maps.create_from_images(_jobs[1].result)
		if $Look.material_override is ShaderMaterial:  # A server's export strips it.
			$Look.material_override.set_shader_parameter("maps", maps)
		$Look/Trees.multimesh.instance_count = _jobs[2].result.size() / 12
		$Look/Trees.multimesh.buffer = _jobs[2].result
		_jobs.clear()
		is_built = true
	$Look.visible = is_built and not $Quarters.visible


func _request() -> void:
	is_stale = false
	var mesh: ComputeMesh = maker.get_node("Mesh")
	mesh.target = $Look
	mesh.collision = $Shape if size <= 128 else null
	mesh.step = size / 64
	mesh.skirt = size / 16
	maker.set_shader_parameter("square", Vector3(global_position.x, global_position.z, size))
	_jobs = [maker.run(), maker.get_node("Maps").read(), maker.get_node("Trees").read()]
