extends SceneTree
## A process of its own, since a device is tried only once. The test driver drops each barrier().

const COUNT := 5000
const MIRROR := """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Keys { int keys[]; };
layout(binding = 1) buffer Mirrored { int mirrored[]; };
shared int tile[64];
void main() {
	uint i = gl_GlobalInvocationID.x;
	tile[i % 64u] = keys[i];
	barrier();
	mirrored[i] = tile[63u - i % 64u];
}"""


func _initialize():
	OS.set_environment("TEST_DRIVER_DROP", "barriers")
	var pipeline := ComputePipeline.new()
	pipeline.backend = OS.get_cmdline_user_args()[0].to_int()
	root.add_child(pipeline)
	var keys := ComputeBuffer.new()
	var mirrored := ComputeBuffer.new()
	var sort := ComputeSort.new()
	var mirror := ComputeKernel.new()
	keys.name = "Keys"
	mirrored.name = "Mirrored"
	for node in [keys, mirrored, sort, mirror]:
		pipeline.add_child(node)
	sort.keys = keys
	mirror.shader = ComputeServer.compile(MIRROR)
	mirror.bounds_guard = false
	mirrored.count = 128
	mirrored.counted = true
	for turn in ["first", "second", "later"]:
		if turn == "later":
			# Now nothing can get to the device or back.
			OS.set_environment("TEST_DRIVER_DROP", "copies")
		keys.set_data(range(COUNT, 0, -1))
		mirrored.set_data(range(64))
		await pipeline.run().wait_async()
		var is_right: bool = Array(keys.get_data()) == range(1, COUNT + 1)
		is_right = is_right and Array(mirrored.get_data()) == range(64, 0, -1)
		print(turn, ": right" if is_right else ": wrong")
		await process_frame
	quit()
