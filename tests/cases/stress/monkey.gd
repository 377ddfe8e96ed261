extends RefCounted
## Calls every method and sets every property that the classes have, with arguments of any sort.
## There is no right answer: each call must be done or refused in the add-on's own words.

const Caller := preload("caller.gd")
const SHADERS := [
	"add",
	"copy",
	"step",
	"header",
	"parameters",
	"versions",
	"group_sum",
	"drawing/paint",
	"drawing/sample",
	"drawing/place",
	"library/count_neighbors",
	"broken/syntax",
	"broken/vertex",
]
const NODES := {
	ComputeBuffer = 6,
	ComputeKernel = 5,
	ComputePipeline = 3,
	ComputeTexture = 3,
	ComputeSort = 1,
	ComputeScan = 1,
	ComputeReduce = 1,
	ComputeCompact = 1,
	ComputeGrid = 1,
	ComputeIndex = 1,
	ComputeNoise = 1,
	ComputeFlowField = 1,
	ComputeIsosurface = 1,
	ComputeMesh = 1,
}
const RESOURCES := [
	"ComputeState",
	"ComputeEffect",
	"ComputeView2D",
	"ComputeView2DArray",
	"ComputeView3D",
	"ComputeShaderTexture2D",
	"ComputeShaderTexture3D"
]
## An indirect count is the user's own: random ones would ask for years of work.
const COUNT_TAKERS := ["dispatch_indirect", "set_indirect_buffer", "indirect_buffer"]

var caller: Caller
var test: TestCase
var nodes := []
var others := []
var values := {}
var names := ["", "position", "data", "é", "a/b", "totals", "first", "second"]
var counts := ComputeBuffer.new()
## The methods that have not been called yet.
var uncalled := {}


func _init(test_case):
	test = test_case
	caller = Caller.new(test)
	test.allow_refusals()
	test.add(counts).set_data(PackedInt32Array([2, 1, 1, 1]))
	for type in NODES:
		for index in NODES[type]:
			nodes.append(test.add(ClassDB.instantiate(type)))
	others = RESOURCES.map(ClassDB.instantiate) + [ComputeServer, counts.read()]
	for object in nodes + others:
		for method in _methods(object):
			uncalled[[object.get_class(), method.name]] = [object.get_class(), method]
	_fill_values()


## Makes at least [param calls] calls, and every call at least once, and leaves work unfinished.
func play(calls):
	while caller.calls < calls:
		var object = caller.pick(nodes + others)
		match caller.weighted({method = 50, property = 25, sensible = 20, tree = 2, frame = 2}):
			"method":
				_call(object, caller.pick(_methods(object)))
			"property":
				_assign(object)
			"sensible":
				_make_runnable(object)
			"tree":
				_disturb_tree()
			"frame":
				await caller.pass_frame()
	for pair in uncalled.values():
		_call((nodes + others).filter(func(each): return each.is_class(pair[0]))[0], pair[1])


func finish():
	for node in nodes:
		if is_instance_valid(node):
			node.free()
	ComputeServer.cpu_threads = 0
	# Each takes seconds, and a long round has started many.
	var is_self_test := func(job): return job.get_meta("call") == "self_test"
	for job in caller.unfinished.values().filter(is_self_test).slice(1):
		job.cancel()
	await caller.settle()


func _fill_values():
	var multimesh := MultiMesh.new()
	multimesh.instance_count = 5
	var image := Image.create_empty(3, 2, false, Image.FORMAT_RGBA8)
	var freed := Node.new()
	var shaders = SHADERS.map(func(file): return load("res://shaders/%s.glsl" % file))
	values = {
		TYPE_BOOL: [true, false],
		TYPE_INT: [0, 0, 1, 1, 2, 2, 3, 4, 7, 12, 65, -1, -2, 1 << 32, -(1 << 63), (1 << 63) - 1],
		TYPE_FLOAT: [0.0, 1.0, 2.5, -1.0, 1e30, 1e-30, INF, NAN],
		TYPE_STRING: names,
		TYPE_STRING_NAME: names,
		TYPE_NODE_PATH: [^"", ^".", ^"..", ^"Missing"],
		TYPE_VECTOR2: [Vector2.ONE, Vector2(NAN, INF)],
		TYPE_RECT2: [Rect2(), Rect2(0, 0, 40, 30), Rect2(NAN, 0, -1, INF)],
		TYPE_VECTOR2I: [Vector2i(0, 0), Vector2i(0, 1), Vector2i(9, 5), Vector2i(-1, 1)],
		TYPE_RECT2I: [Rect2i(), Rect2i(0, 0, 1, 1), Rect2i(1, 2, 3, 2), Rect2i(-1, 9, 1 << 30, -4)],
		TYPE_VECTOR3: [Vector3.ZERO, Vector3.ONE, Vector3(NAN, INF, 1e38)],
		TYPE_VECTOR3I: [Vector3i.ZERO, Vector3i(9, 5, 1), Vector3i(3, 3, 3), Vector3i.MIN],
		TYPE_AABB: [AABB(), AABB(Vector3.ZERO, Vector3.ONE), AABB(Vector3.INF, -Vector3.ONE)],
		TYPE_COLOR: [Color.RED, Color(NAN, INF, -1e30)],
		TYPE_TRANSFORM3D: [Transform3D()],
		TYPE_RID: [RID(), multimesh.get_rid()],
		TYPE_CALLABLE: [Callable()],
		TYPE_DICTIONARY: [{}, {totals = 3}, {totals = [1]}, {position = Vector2.ONE}, {1: {}}],
		TYPE_ARRAY: [[], [1, 2], [null], [[1], 2], [{}], [image, image], [Vector2.ONE], [freed]],
		TYPE_PACKED_BYTE_ARRAY: [[], [1], [1, 0, 0, 0], range(48)].map(_bytes),
		TYPE_PACKED_INT32_ARRAY: [PackedInt32Array(range(70)), PackedInt32Array([-1])],
		TYPE_PACKED_FLOAT32_ARRAY: [PackedFloat32Array([1, NAN, 3, 4]), PackedFloat32Array()],
		TYPE_PACKED_VECTOR2_ARRAY: [PackedVector2Array([Vector2.ZERO, Vector2.ONE])],
		TYPE_PACKED_VECTOR3_ARRAY: [PackedVector3Array([Vector3.ONE, Vector3.INF])],
		TYPE_OBJECT:
		(
			shaders
			+ [null, freed, image, Image.new(), multimesh, MultiMesh.new(), RDShaderFile.new()]
			+ [ImageTexture.create_from_image(image), ImageTexture.new(), GradientTexture1D.new()]
			+ [FastNoiseLite.new(), Gradient.new(), Curve.new()]
		),
	}
	freed.free()


func _bytes(numbers):
	return PackedByteArray(numbers)


func _methods(object):
	var methods = ClassDB.class_get_method_list(object.get_class(), true)
	methods = methods.filter(func(method): return not method.name.begins_with("_"))
	return methods if methods else [{name = "get_rid", args = [], default_args = []}]


## A value that GDScript would let through to an argument or a property of this description.
func _value(description, member):
	if member in COUNT_TAKERS and description.type != TYPE_INT:
		return caller.pick([counts, null])
	var type = description.type
	if type == TYPE_NIL or type not in values:
		type = caller.pick([TYPE_OBJECT, TYPE_STRING, TYPE_INT, caller.pick(values.keys())])
	if (
		(member.ends_with("stages") or member.ends_with("goal_nodes"))
		and description.type == TYPE_ARRAY
	):
		var stages = range(caller.below(4)).map(func(_index): return caller.pick(nodes + [null]))
		return Array(stages, TYPE_OBJECT, "Node", null)
	if type != TYPE_OBJECT:
		return caller.pick(values[type])
	var objects = nodes + others + values[type]
	if description.type == TYPE_OBJECT:
		var wanted = description.class_name if description.class_name else "Object"
		objects = objects.filter(
			func(each): return is_instance_valid(each) and each.is_class(wanted)
		)
	return caller.pick(objects + [null])


func _call(object, method):
	uncalled.erase([object.get_class(), method.name])
	var count = method.args.size() - caller.below(method.default_args.size() + 1)
	var arguments = method.args.slice(0, count).map(_value.bind(method.name))
	var result = caller.invoke(object, method.name, arguments)
	if result is ComputeJob:
		others[-1] = result


func _assign(object):
	var own = ClassDB.class_get_property_list(object.get_class(), true)
	own += object.get_property_list().filter(func(property): return "/" in property.name)
	own = own.filter(func(property): return property.type != TYPE_NIL)
	if own and object is not ComputeJob:
		var property = caller.pick(own)
		caller.assign(object, property.name, _value(property, property.name))
		object.get(property.name)


## Chance alone would seldom get a stage to run.
func _make_runnable(object):
	if object is ComputeKernel:
		if object.get_interface().is_empty() or caller.one_in(20):
			caller.assign(object, "shader", values[TYPE_OBJECT][caller.below(SHADERS.size())])
		var interface = object.get_interface()
		for key in interface.get("ports", {}).keys() + interface.get("parameters", {}).keys():
			if key not in names:
				names.append(key)
		for port in interface.get("ports", {}):
			var type = "Buffer" if "buffer" in interface.ports[port].kind else "Texture"
			if object.get("binding/" + port) == null:
				caller.invoke(object, "bind", [port, _node_of("Compute" + type)])
	elif object is Node and object.has_method("run"):
		for property in ["input", "output", "keys", "flags", "agents"]:
			if property in object and object.get(property) == null:
				caller.assign(object, property, _node_of("ComputeBuffer"))
	if object is Node and object.has_method("run"):
		others[-1] = caller.invoke(object, "run")


func _node_of(type):
	return caller.pick(nodes.filter(func(node): return node.is_class(type)))


func _disturb_tree():
	var index = caller.below(nodes.size())
	var node = nodes[index]
	var parent = caller.pick([test, null, _node_of("ComputePipeline")])
	if caller.one_in(2):
		nodes[index] = test.add(ClassDB.instantiate(node.get_class()))
		for child in node.get_children().filter(func(each): return each in nodes):
			child.reparent(test)
		node.free()
	elif parent != node and not (parent and node.is_ancestor_of(parent)):
		if node.get_parent():
			node.get_parent().remove_child(node)
		node.name = caller.pick(names.slice(5)).to_pascal_case()
		if parent:
			parent.add_child(node, true)
