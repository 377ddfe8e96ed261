extends Node3D
## Gives the field and the soldiers their meshes. A dedicated server has none.

const Baker := preload("art/bake_animation.gd")
const Field := preload("field.gd")
const SOLDIER := preload("art/soldier.glb")
## In the order of the actions in [code]battle.glslinc[/code].
const CLIPS: PackedStringArray = ["idle", "walk", "attack", "shoot", "death"]

@export var field: Field

@onready var _msaa_before := get_viewport().msaa_3d


func _ready() -> void:
	if DisplayServer.get_name() == "headless":
		return
	if RenderingServer.get_video_adapter_type() != RenderingDevice.DEVICE_TYPE_CPU:
		get_viewport().msaa_3d = Viewport.MSAA_4X
	# That renderer adds a light with shadows in sRGB, which makes it much brighter.
	if RenderingServer.get_current_rendering_method() == "gl_compatibility":
		$Sun.light_energy *= 0.3
	_dress_soldiers()
	_shape_ground()
	for kind: String in field.scenery:
		var multimesh: MultiMesh = get_node(kind).multimesh
		multimesh.instance_count = field.scenery[kind].size()
		for index: int in multimesh.instance_count:
			multimesh.set_instance_transform(index, field.scenery[kind][index])


func _exit_tree() -> void:
	get_viewport().msaa_3d = _msaa_before


func _dress_soldiers() -> void:
	var model := SOLDIER.instantiate()
	add_child(model)
	var baked := Baker.bake(model.find_child("Near"), model.get_node("AnimationPlayer"), CLIPS)
	for crowd: MultiMeshInstance3D in [$Near, $Far]:
		crowd.multimesh.mesh = model.find_child(crowd.name).mesh
		crowd.material_override.set_shader_parameter("baked_animation", baked)
	model.free()


func _shape_ground() -> void:
	var plane := PlaneMesh.new()
	plane.size = Vector2.ONE * Field.GROUND
	plane.subdivide_width = Field.SIDE - 2
	plane.subdivide_depth = Field.SIDE - 2
	var arrays := plane.get_mesh_arrays()
	var vertices: PackedVector3Array = arrays[Mesh.ARRAY_VERTEX]
	var normals: PackedVector3Array = arrays[Mesh.ARRAY_NORMAL]
	for index: int in vertices.size():
		var place := Vector2(vertices[index].x, vertices[index].z)
		vertices[index] = field.on_ground(place)
		var east := field.on_ground(place + Vector2.RIGHT) - vertices[index]
		var south := field.on_ground(place + Vector2.DOWN) - vertices[index]
		normals[index] = south.cross(east).normalized()
	var mesh := ArrayMesh.new()
	mesh.add_surface_from_arrays(Mesh.PRIMITIVE_TRIANGLES, arrays)
	$Ground.mesh = mesh
