class_name ComputeCase
extends TestCase
## Short ways to make the nodes that most tests need. All are freed with the test.


func shader(shader_name):
	return load("res://shaders/%s.glsl" % shader_name)


func make_buffer(data = null, parent = self, node_name = "Data") -> ComputeBuffer:
	var buffer := ComputeBuffer.new()
	buffer.name = node_name
	parent.add_child(buffer, true)
	if data is int:
		buffer.count = data
	elif data != null:
		buffer.set_data(data)
	return buffer


func make_kernel(shader_name, backend = 0, bindings = {}, parent = self) -> ComputeKernel:
	var kernel := ComputeKernel.new()
	kernel.name = shader_name.get_file().to_pascal_case()
	kernel.shader = shader(shader_name)
	kernel.backend = backend
	parent.add_child(kernel, true)
	for port in bindings:
		kernel.bind(port, bindings[port])
	return kernel


func make_kernel_from(source, backend = 0, bindings = {}) -> ComputeKernel:
	var kernel: ComputeKernel = add(ComputeKernel.new())
	kernel.backend = backend
	kernel.shader = ComputeServer.compile(source)
	for port in bindings:
		kernel.bind(port, bindings[port])
	return kernel


func child(parent, node, node_name, properties = {}):
	node.name = node_name
	parent.add_child(node, true)
	for property in properties:
		node.set(property, properties[property])
	return node


## A kernel of 64 invocations a group, whose [param body] has its index as [code]i[/code]. Each of
## [param arrays], such as [code]int units[/code], is a port.
func make_inline(parent, arrays, body, properties = {}, head = "") -> ComputeKernel:
	var code = "#version 450\n%s\nlayout(local_size_x = 64) in;\n" % head
	for index in arrays.size():
		code += "layout(binding = %d) buffer Port%d { %s[]; };\n" % [index, index, arrays[index]]
	code += "void main() { uint i = gl_GlobalInvocationID.x; %s }" % body
	var settings = {shader = ComputeServer.compile(code)}.merged(properties)
	return child(parent, ComputeKernel.new(), "Inline", settings)


func make_pipeline(backend = 0, parent = self) -> ComputePipeline:
	var pipeline := ComputePipeline.new()
	pipeline.name = "Pipeline"
	pipeline.backend = backend
	parent.add_child(pipeline, true)
	return pipeline


## An array that gets each line that a kernel prints from now on. Those lines are then no noise.
func record_prints() -> Array:
	var lines := []
	ComputeServer.printed.connect(_note_print.bind(lines))
	return lines


func _note_print(line, lines):
	lines.append(line)
	preload("res://runner/protocol.gd").send("expected", line)


func stat(key):
	return ComputeServer.get_stats()[key]


## Asserts that a job was refused at once.
func refused(job, error = null):
	check(job.is_done() and job.error != OK and job.result == null, "the job was not refused")
	if error != null:
		equal(job.error, error)


func has_doubles(backend) -> bool:
	if not ComputeServer.has_device() or backend == ComputeServer.BACKEND_CPU:
		return true
	return not is_on_swiftshader() and OS.get_name() != "macOS"


## Skips the test on a device that has little more than Vulkan's minimum.
func has_a_desktops_limits() -> bool:
	var limits := ComputeServer.get_limits()
	var is_large = limits.max_workgroup_invocations >= 1024 and limits.max_sets > 4
	if not is_large:
		skip("it needs a desktop GPU's limits")
	return is_large


func is_on_swiftshader() -> bool:
	return "SwiftShader" in RenderingServer.get_video_adapter_name()


func uses_jolt():
	return OS.has_feature("tests_threaded") or OS.has_feature("tests_compatibility")


## Returns an array that grows by the argument of each emission.
func record(emitter: Signal) -> Array:
	var heard := []
	emitter.connect(func(value = null): heard.append(value))
	return heard
