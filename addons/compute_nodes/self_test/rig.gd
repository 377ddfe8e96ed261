@tool
extends RefCounted
## A pipeline on one backend, outside the tree, and the jobs whose results a check compares.

const KERNEL := "#version 450\n%s\n%s\nvoid main() { uint i = gl_GlobalInvocationID.x; %s }"

var pipeline := ComputePipeline.new()
var jobs: Array[ComputeJob] = []


func _init() -> void:
	pipeline.name = "SelfTest"


func _notification(what: int) -> void:
	if what == NOTIFICATION_PREDELETE:
		pipeline.free()


func add(node: Node, node_name: String, properties: Dictionary = {}) -> Node:
	node.name = node_name
	pipeline.add_child(node)
	for property: String in properties:
		node.set(property, properties[property])
	return node


func output(node_name: String, count: int = 0) -> ComputeBuffer:
	return add(ComputeBuffer.new(), node_name, {count = count})


func buffer(node_name: String, data: Variant) -> ComputeBuffer:
	var node := output(node_name)
	node.set_data(data)
	return node


## Its ports find their nodes by name. `i` is the invocation's index.
func kernel(declarations: String, body: String) -> ComputeKernel:
	var size := "" if "local_size" in declarations else "layout(local_size_x = 64) in;"
	var shader := ComputeServer.compile(KERNEL % [declarations, size, body])
	return add(ComputeKernel.new(), "Kernel%d" % pipeline.get_child_count(), {shader = shader})


func run(read: Array[ComputeBuffer] = []) -> void:
	jobs.append(pipeline.run())
	for node: ComputeBuffer in read:
		jobs.append(node.read())
