extends RefCounted
## A scene with one of each of the add-on's nodes and resources, for loading on threads.

const ADD := preload("res://shaders/add.glsl")
const TINT := preload("res://shaders/drawing/tint.glsl")
const TEXTURES := ["ComputeShaderTexture2D", "ComputeShaderTexture3D"]
const VIEWS := ["ComputeView2D", "ComputeView2DArray", "ComputeView3D"]


static func node_classes():
	var classes = Array(ClassDB.get_inheriters_from_class("Node"))
	return classes.filter(
		func(type): return type.begins_with("Compute") and ClassDB.get_parent_class(type) == "Node"
	)


static func packed():
	var top = Node.new()
	for type in node_classes():
		_add(top, ClassDB.instantiate(type), type)
	top.get_node("ComputeBuffer").count = 1
	var kernel = top.get_node("ComputeKernel")
	kernel.shader = ADD
	kernel.set_shader_parameter("amount", 3)
	kernel.bind("totals", top.get_node("ComputeBuffer"))
	for type in VIEWS.size():
		var field = _add(top, ComputeTexture.new(), VIEWS[type])
		field.type = type
		field.get_texture()
	var effect = ComputeEffect.new()
	# Under Compatibility an effect with a shader logs that it cannot run.
	if ComputeServer.has_device() or DisplayServer.get_name() == "headless":
		effect.shader = TINT
	effect.enabled = false
	var compositor = Compositor.new()
	compositor.compositor_effects = [effect]
	top.set_meta("compositor", compositor)
	for type in TEXTURES:
		var texture = ClassDB.instantiate(type)
		texture.resource_local_to_scene = true
		top.set_meta(type, texture)
	var scene = PackedScene.new()
	scene.pack(top)
	top.free()
	return scene


static func is_whole(top):
	return (
		node_classes().all(func(type): return top.get_node(NodePath(type)).is_class(type))
		and VIEWS.all(func(type): return top.get_node(type).view.is_class(type))
		and TEXTURES.all(func(type): return top.get_meta(type).is_class(type))
		and top.get_meta("compositor").compositor_effects[0] is ComputeEffect
	)


static func _add(top, node, node_name):
	node.name = node_name
	top.add_child(node)
	node.owner = top
	return node
